"""What the rest of the code may assume of a backbone."""

from functools import cached_property
from itertools import chain
from typing import Any

import keras
from keras import layers

from data_tools.errors import InputError
from prn_keras.models.backbones.structure import Grid, Trace


class Backbone:
    """Takes an aligned crop, and gives a feature map and a global feature.

    `network` gives the map alone, whose average is then the global feature (A.3), or else the map
    and an embedding of its own.
    """

    def __init__(self, network: keras.Model) -> None:
        self.network, self.size = network, network.input_shape[1]
        shapes = [tuple(output.shape[1:]) for output in network.outputs]
        self.map_shape, self.global_units = shapes[0], shapes[-1][-1]
        self.is_pooled = len(shapes) == 1
        self.shape_for_fusion = self.map_shape if self.is_pooled else (self.global_units,)
        self._average = layers.GlobalAveragePooling2D(dtype="float32", name="global_feature")

    def __call__(self, image: Any, training: bool | None = None) -> tuple[Any, Any]:
        outputs = self.network(image, training=training)
        return (outputs, self._average(outputs)) if self.is_pooled else tuple(outputs)

    @cached_property
    def grid(self) -> Grid:
        """The map's stride, and the pixel on which its first cell is centred."""
        trace = Trace(self.network)
        return trace.grids()[id(trace.outputs[0])]

    def freeze_early_stages(self, count: int) -> None:
        """The stem and `count` stages, or for a negative `count` all but so many. 0 is nothing."""
        stem, *stages = Trace(self.network).stages() if count else [[]]
        if count and not -len(stages) <= count < len(stages):
            raise InputError(
                f"setting backbone.frozen_stages is {count}; this backbone has {len(stages)} stages"
            )
        for layer in chain(stem, *stages[:count]):
            layer.trainable = False
