"""The pairwise relational network: Eq. 3 and 4, with the sizes of A.4."""

import keras

from prn_keras.layers.relations import PairwiseRelations
from prn_keras.layers.roi_projection import RoIProjection
from prn_keras.models.blocks import dense_block, landmarks_input


def build_prn(
    map_shape: tuple[int, ...] = (9, 9, 2048),
    image_size: int = 140,
    *,
    state_units: int | None = None,
    units: int = 1000,
    depth: int = 3,
    region: int = 1,
    last_relu: bool = True,
) -> keras.Model:
    """[feature map, landmarks] → F(A(G(pᵢⱼ))) (N, units), which is Eq. 3.

    With `state_units` it is PRN⁺ (Eq. 4), and takes the identity state as a third input. Without
    `last_relu`, the output is read before F's last ReLU.
    """
    feature_map, landmarks = keras.Input(map_shape, name="feature_map"), landmarks_input()
    state = [keras.Input((state_units,), name="state")] if state_units else []

    local, cells = RoIProjection(image_size, region, name="roi_projection")(feature_map, landmarks)
    x = PairwiseRelations(units, depth, name="g")(local, cells, *state)
    for layer in range(1, depth + 1):
        x = dense_block(x, units, f"f{layer}", relu=last_relu or layer < depth)
    return keras.Model([feature_map, landmarks, *state], x, name="prn")
