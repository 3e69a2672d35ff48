"""Where a network's cells lie in its crop, worked out from its layers' strides and padding."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers


class Grid(NamedTuple):
    """Cell k is centred on `offset + k · stride` pixels. Each is a pair: rows, then columns."""

    stride: tuple[float, ...]
    offset: tuple[float, ...]


PIXELS = Grid((1, 1), (0.5, 0.5))


def map_grid(network: keras.Model, grid: Grid = PIXELS) -> Grid:
    """The grid of the network's first output, given that of its input."""
    image = keras.Input(network.inputs[0].shape[1:])
    grids = {id(image): grid}

    def follow(layer: Any, *args: Any, **kwargs: Any) -> Any:
        outputs = layer(*args, **kwargs)
        if maps := [x for x in keras.tree.flatten((args, kwargs)) if id(x) in grids]:
            main = max(maps, key=lambda x: x.shape[1])  # not a squeeze-and-excite gate
            if len((output := keras.tree.flatten(outputs)[0]).shape) == 4:
                grids[id(output)] = _after(
                    layer, grids[id(main)], main.shape[1:3], output.shape[1:3]
                )
        return outputs

    if isinstance(network, keras.Sequential):
        network = keras.Model(network.inputs[0], network.outputs[0])
    twin = keras.models.clone_model(network, image, lambda layer: layer, follow)
    return grids[id(twin.outputs[0])]


def _after(layer: Any, grid: Grid, before: tuple, after: tuple) -> Grid:
    if isinstance(layer, keras.Model):
        return map_grid(layer, grid)
    if isinstance(layer, layers.ZeroPadding2D):
        step, first = np.ones(2), -np.array(layer.padding)[:, 0]
    elif window := getattr(layer, "kernel_size", None) or getattr(layer, "pool_size", None):
        step, reach = (
            np.array(layer.strides),
            np.subtract(window, 1) * getattr(layer, "dilation_rate", 1),
        )
        padding = np.maximum(np.subtract(after, 1) * step + reach + 1 - before, 0) // 2
        first = reach / 2 - padding
    else:  # it keeps the size, or else is taken to resize the map evenly
        step = np.divide(before, after)
        first = (step - 1) / 2
    return Grid(
        tuple((step * grid.stride).tolist()), tuple((first * grid.stride + grid.offset).tolist())
    )
