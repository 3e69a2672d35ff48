"""Our fusion: the global feature and the PRN's output, each of unit length, mixed by one weight."""

from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable("prn_keras")
class Mix(keras.layers.Layer):
    """[√(1 − w) · g / ‖g‖ ; √w · r / ‖r‖], whose squared distance is (1 − w) · d_g + w · d_r.

    At w = 0 it has model A's distances. w is chosen by a search, not trained.

    Inputs: the global feature (N, G) and the PRN's output (N, R). Output: (N, G + R).
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.weight = self.add_weight(
            name="weight", shape=(), initializer="zeros", trainable=False, aggregation="mean"
        )
        self.built = True

    def call(self, global_feature: Any, relational: Any) -> Any:
        weight = ops.cast(self.weight, "float32")
        branches = (1 - weight, global_feature), (weight, relational)
        return ops.concatenate(
            [ops.sqrt(w) * ops.normalize(ops.cast(x, "float32")) for w, x in branches], axis=1
        )
