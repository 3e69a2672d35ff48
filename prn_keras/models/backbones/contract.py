"""What the rest of the code may assume of a backbone."""

from functools import cached_property
from typing import Any

import keras
from keras import layers

from prn_keras.models.backbones.geometry import Grid, map_grid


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
        self._average = layers.GlobalAveragePooling2D(dtype="float32", name="global_feature")

    def __call__(self, image: Any, training: bool | None = None) -> tuple[Any, Any]:
        outputs = self.network(image, training=training)
        return (outputs, self._average(outputs)) if self.is_pooled else tuple(outputs)

    @cached_property
    def grid(self) -> Grid:
        """The map's stride, and the pixel on which its first cell is centred."""
        return map_grid(self.network)
