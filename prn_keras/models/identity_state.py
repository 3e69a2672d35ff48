"""The face identity state: Eq. 7 and A.5 of the PRN paper."""

from collections.abc import Sequence

import keras

from prn_keras.models.blocks import dense_block
from prn_keras.models.local_features import GridChoice, local_features


def build_identity_state(
    map_shape: tuple[int, ...] = (9, 9, 2048),
    image_size: int | None = None,
    *,
    cells: int = 2048,
    depth: int = 2,
    units: int = 256,
    region: int = 1,
    grid: GridChoice = None,
    normalize_local: bool = False,
    pooling: str = "last",
    points: Sequence[int] | None = None,
) -> keras.Model:
    """[feature map, landmarks] → s_id (N, units), by LSTMs over the 68 local features in order.

    The paper's second fully connected layer, with a unit for each person, belongs to the loss.

    Args:
        image_size, grid, normalize_local, points: As for `build_prn`.
        pooling: "last" reads the last step, and so mostly the mouth, whose 20 landmarks come last.
            "mean" averages all 68.

    >>> build_identity_state((9, 9, 32), cells=8, units=16).output_shape
    (None, 16)
    """
    if pooling not in ("last", "mean"):
        raise ValueError(f"pooling must be 'last' or 'mean', not {pooling!r}")
    inputs, x, _ = local_features(map_shape, image_size, region, grid, normalize_local, points)
    for layer in range(1, depth + 1):
        every_step = layer < depth or pooling == "mean"
        x = keras.layers.LSTM(cells, return_sequences=every_step, name=f"lstm{layer}")(x)
    if pooling == "mean":
        x = keras.layers.GlobalAveragePooling1D(name="mean_of_steps")(x)
    return keras.Model(inputs, dense_block(x, units, "state"), name="identity_state")
