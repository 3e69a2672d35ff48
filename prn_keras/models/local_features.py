"""Where a head reads its local features: the cells of the backbone's map under the landmarks."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import keras
import numpy as np

from data_tools.errors import InputError
from prn_keras.layers.normalization import batch_normalization
from prn_keras.layers.roi_projection import RoIProjection
from prn_keras.models.backbones.contract import Backbone
from prn_keras.models.backbones.structure import Grid
from prn_keras.models.blocks import landmarks_input

PAPERS_IMAGE_SIZE = 140
GridChoice = Grid | Literal["even"] | None


def local_features(
    map_shape: tuple[int, ...],
    image_size: int | None,
    region: int,
    grid: GridChoice,
    normalize: bool,
    points: Sequence[int] | None,
) -> tuple[list[Any], Any, Any]:
    """A head's inputs, which are the map and the landmarks, and `RoIProjection`'s two outputs."""
    size = PAPERS_IMAGE_SIZE if image_size is None else image_size
    cells = grid or _usual_grid(size, map_shape)
    stride, offset = (None, None) if cells == "even" else cells
    projection = RoIProjection(size, region, stride, offset, points, name="roi_projection")
    projection.assumes_size, projection.assumes_grid = image_size is None, grid is None

    feature_map, landmarks = keras.Input(map_shape, name="feature_map"), landmarks_input()
    x = feature_map
    if normalize:
        x = batch_normalization(center=False, scale=False, name="local_bn")(x)
    local, cell_numbers = projection(x, landmarks)
    return [feature_map, landmarks], local, cell_numbers


def _usual_grid(size: int, map_shape: tuple[int, ...]) -> Grid | Literal["even"]:
    """The grid of a network that pads and halves its maps as Table 1's does, if one fits."""
    strides = [2**halvings for halvings in range(size.bit_length() + 1)]
    for stride in strides:
        if (math.ceil(size / stride),) * 2 == tuple(map_shape[:2]):
            return Grid((stride, stride), (0.5, 0.5))
    return "even"


def place_on(backbone: Backbone, head: keras.Model) -> None:
    """Gives a head the backbone's grid in place of an assumed one, or refuses a misfit."""
    if (map_shape := tuple(head.inputs[0].shape[1:])) != backbone.map_shape:
        raise _built_for(head, f"a map of {map_shape}", backbone.map_shape)
    for projection in head.layers:
        if not isinstance(projection, RoIProjection):
            continue
        if not projection.assumes_size and projection.image_size != backbone.size:
            raise _built_for(head, f"images of {projection.image_size} pixels", backbone.size)
        if projection.assumes_grid:
            projection.stride, projection.offset = backbone.grid
        elif projection.stride and projection.offset:
            grid = Grid(tuple(projection.stride), tuple(projection.offset))
            if not np.allclose(grid, backbone.grid):
                raise _built_for(head, f"the cells of {grid}", backbone.grid)
        projection.image_size = backbone.size
        projection.assumes_size = projection.assumes_grid = False


def _built_for(head: keras.Model, its_own: str, backbones: object) -> InputError:
    return InputError(f"the {head.name} was built for {its_own}, and this backbone has {backbones}")
