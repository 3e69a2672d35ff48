"""Running the frozen part of a model once for each face, in place of once for each step."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from data_tools.progress import progress
from prn_keras.models.backbones.contract import Backbone
from prn_keras.models.blocks import image_input
from prn_keras.runs.settings import Config
from prn_keras.training.data.batches import Batch, Batches


class FrozenPart:
    """From crops to `map` and `global` or, while the backbone's later stages train, to `early`."""

    def __init__(self, network: keras.Model, names: Sequence[str]) -> None:
        self.names, self.bytes_a_face = (
            names,
            sum(4 * math.prod(x.shape[1:]) for x in network.outputs),
        )
        self._forward = tf.function(
            lambda image: [tf.cast(x, tf.float32) for x in keras.tree.flatten(network(image))],
            [tf.TensorSpec((None, *network.input_shape[1:]))],
            autograph=False,
        )

    @classmethod
    def of(cls, backbone: Backbone, stage: str) -> Self | None:
        if stage == "backbone":
            return cls(early, ["early"]) if (early := backbone.split_off_frozen()) else None
        image = image_input(backbone.size)
        return cls(keras.Model(image, list(backbone(image))), ["map", "global"])

    def __call__(self, images: np.ndarray) -> Batch:
        return {name: x.numpy() for name, x in zip(self.names, self._forward(images), strict=True)}


def cache_for(stages: Sequence[str], backbone: Backbone, batches: Batches, config: Config) -> None:
    """For the first of the `stages` that are left, if the cache fits and saves work."""
    is_early = stages[0] == "backbone"
    if batches.cache and ("early" in batches.cache) != is_early:
        batches.cache = None
    # The cache keeps one draw of the augmentation, which is too few for a backbone.
    if is_early and (config.augments or not config.backbone.frozen_stages):
        return
    maps, steps = batches.maps_to_cache, sum(map(batches.steps, stages[:1] if is_early else stages))
    frozen = FrozenPart.of(backbone, stages[0])
    fits = frozen and maps * frozen.bytes_a_face <= config.cache_gb * 1e9
    if frozen and fits and not batches.cache and maps < steps * config.batch_size:
        deque(progress(batches.cache_maps(frozen), maps, "Caching", "map"), maxlen=0)
