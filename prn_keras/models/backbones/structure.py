"""What any network's layers tell of it: where its cells lie in the crop, and its stages."""

from itertools import pairwise
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers

from prn_keras.models.walking import replay


class Grid(NamedTuple):
    """Cell k is centred on `offset + k · stride` pixels. Each is a pair: rows, then columns."""

    stride: tuple[float, ...]
    offset: tuple[float, ...]


class Step(NamedTuple):
    """One call of a layer. Without a layer, it only leads into or out of a nested model."""

    layer: Any
    inputs: list[Any]
    output: Any


class Trace:
    """A network's steps from `image` to `outputs`, with its nested models opened up."""

    def __init__(self, network: keras.Model, shape: tuple | None = None) -> None:
        self.image = keras.Input((shape or network.inputs[0].shape)[1:])
        self.steps: list[Step] = []
        self.outputs = replay(network, self.image, self._follow)

    def grids(self) -> dict[int, Grid]:
        """Of each tensor that is a map, by its `id`."""
        grids = {id(self.image): Grid((1, 1), (0.5, 0.5))}
        for layer, inputs, output in self.steps:
            if (maps := [x for x in inputs if id(x) in grids]) and len(output.shape) == 4:
                main = max(maps, key=lambda x: x.shape[1])  # not a squeeze-and-excite gate
                grids[id(output)] = _after(layer, grids[id(main)], main.shape, output.shape)
        return grids

    def cuts(self) -> list[int]:
        """The numbers of the steps whose output is a map that no connection bypasses."""
        last_use = {id(x): n for n, step in enumerate(self.steps) for x in step.inputs}
        cuts, needed_until = [], 0
        for n, (_, _, output) in enumerate(self.steps):
            if needed_until <= n and len(output.shape) == 4 and output.shape[1] > 1:
                cuts.append(n)
            needed_until = max(needed_until, last_use.get(id(output), 0))
        return cuts

    def stages(self) -> list[list[keras.Layer]]:
        """The layers with weights: the stem's, then those up to the last cut of each stride."""
        grids = self.grids()
        ends = {grids[id(self.steps[n].output)].stride: n + 1 for n in self.cuts()}
        spans = pairwise([0, *sorted(ends.values())[:-1], len(self.steps)])
        stages = (
            [s.layer for s in self.steps[a:b] if getattr(s.layer, "weights", [])] for a, b in spans
        )
        return list(filter(None, stages))

    def _follow(self, layer: Any, *args: Any, **kwargs: Any) -> Any:
        inputs = list(filter(keras.backend.is_keras_tensor, keras.tree.flatten((args, kwargs))))
        outputs = keras.tree.flatten(result := layer(*args, **kwargs))
        if isinstance(layer, keras.Model) and len(inputs) == 1:
            inner = Trace(layer, inputs[0].shape)
            self.steps += [Step(None, inputs, inner.image), *inner.steps]
            self.steps += [Step(None, [a], b) for a, b in zip(inner.outputs, outputs, strict=True)]
        else:
            self.steps += [Step(layer, inputs, output) for output in outputs]
        return result


def _after(layer: Any, grid: Grid, shape_before: tuple, shape_after: tuple) -> Grid:
    """`first` is where the new first cell is centred, counted in the old cells."""
    before, after, step = np.array(shape_before[1:3]), np.array(shape_after[1:3]), np.ones(2)
    if isinstance(layer, layers.ZeroPadding2D):
        first = -np.array(layer.padding)[:, 0]
    elif hasattr(layer, "pad_width"):  # keras.ops.pad
        first = -np.array(layer.pad_width)[1:3, 0]
    elif window := getattr(layer, "kernel_size", None) or getattr(layer, "pool_size", None):
        step = np.array(layer.strides)
        reach = (np.array(window) - 1) * getattr(layer, "dilation_rate", 1)
        first = reach / 2 - np.maximum((after - 1) * step + reach + 1 - before, 0) // 2
    else:  # it keeps the size, or else is taken to resize the map evenly
        step = before / after
        first = (step - 1) / 2
    stride, offset = step * grid.stride, first * grid.stride + grid.offset
    return Grid(tuple(stride.tolist()), tuple(offset.tolist()))
