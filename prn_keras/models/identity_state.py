"""The face identity state: Eq. 7 and A.5 of the PRN paper."""

import keras

from prn_keras.layers.roi_projection import RoIProjection
from prn_keras.models.blocks import dense_block, landmarks_input


def build_identity_state(
    map_shape: tuple[int, ...] = (9, 9, 2048),
    image_size: int = 140,
    *,
    cells: int = 2048,
    depth: int = 2,
    units: int = 256,
    region: int = 1,
) -> keras.Model:
    """[feature map, landmarks] → s_id (N, units), by LSTMs over the 68 local features in order.

    The paper's second fully connected layer, with a unit for each person, belongs to the loss.
    """
    feature_map, landmarks = keras.Input(map_shape, name="feature_map"), landmarks_input()
    x, _ = RoIProjection(image_size, region, name="roi_projection")(feature_map, landmarks)
    for layer in range(1, depth + 1):
        x = keras.layers.LSTM(cells, return_sequences=layer < depth, name=f"lstm{layer}")(x)
    state = dense_block(x, units, "state")
    return keras.Model([feature_map, landmarks], state, name="identity_state")
