"""Bilinear pairs with attention, after AFRN (Kang, Kim, Jun and Kim 2019), as a plugin.

    prn train --model B --backbone runs/A --data prepared/train --out runs/attention \\
        --plugin experiments/attention_relations.py --set prn.relations=attention

Unlike AFRN, it pairs the landmarks' features and not the map's cells, and keeps every pair.
"""

from typing import Any

from keras import layers, ops

import prn_keras


@prn_keras.register_relations("attention")
class AttentionRelations(prn_keras.RelationLayer):
    """Σᵢⱼ aᵢⱼ · (U′fᵢ ∘ V′fⱼ), where a is the softmax of pᵀ(Ufᵢ ∘ Vfⱼ) over all pairs.

    Both sums over pairs are matrix products, so no pair is ever built. `depth` is F's alone.
    """

    def __init__(self, units: int, depth: int, **kwargs: Any) -> None:
        super().__init__(units, depth, **kwargs)
        self.project = layers.Dense(4 * units, activation="relu")  # U, V, U′ and V′
        self.p = self.add_weight(name="p", shape=(units,), initializer="zeros")

    def build(self, local_features_shape: tuple, state_shape: tuple | None = None) -> None:
        self.project.build(local_features_shape)
        if state_shape:  # in model C, the identity state steers the attention
            shape = (state_shape[-1], self.units)
            self.steering = self.add_weight(name="steering", shape=shape, initializer="zeros")

    def call(
        self, local_features: Any, cells: Any, state: Any = None, training: bool | None = None
    ) -> Any:
        landmarks = local_features.shape[1]
        u, v, first, second = ops.split(self.project(local_features), 4, axis=2)
        p = self.p if state is None else self.p + ops.matmul(state, self.steering)[:, None]
        logits = ops.matmul(u * p, ops.swapaxes(v, 1, 2))
        attention = ops.softmax(ops.reshape(logits, (-1, landmarks * landmarks)))
        attention = ops.reshape(attention, (-1, landmarks, landmarks))
        return ops.sum(first * ops.matmul(attention, second), axis=1)
