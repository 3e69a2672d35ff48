"""The PRN paper's softmax loss Lₛ."""

from typing import Any

import keras
from keras import ops

from prn_keras.losses.classifier import Classifier

STARTING_SCALE = 16.0  # the logit of a face on its person's mean


@keras.saving.register_keras_serializable("prn_keras")
class SoftmaxLoss(Classifier):
    """A fully connected layer with a unit for each class, and the cross-entropy of its softmax.

    Inputs: unnormalised `features` (N, D) and integer `labels` (N,).
    Output: the mean loss, a scalar.
    """

    follows_relu = True  # as in the paper, wherever the embedding is read

    def __init__(self, classes: int, **kwargs: Any) -> None:
        super().__init__(classes, **kwargs)
        self.dense = keras.layers.Dense(classes, dtype="float32")

    def build(self, features_shape: tuple) -> None:
        self.dense.build(features_shape)

    def start_from(self, means: Any) -> None:
        """Begin by choosing the person whose mean feature (classes, D) is nearest in angle."""
        lengths = ops.norm(means, axis=1, keepdims=True) + 1e-12
        self.dense.kernel.assign(
            ops.transpose(STARTING_SCALE * means / lengths / ops.mean(lengths))
        )

    def scores(self, features: Any) -> Any:
        """(N, classes); the highest is the prediction."""
        return self.dense(features)

    def call(self, features: Any, labels: Any, pose: Any = None, scores: Any = None) -> Any:
        logits = self.scores(features) if scores is None else scores
        return ops.mean(ops.sparse_categorical_crossentropy(labels, logits, from_logits=True))
