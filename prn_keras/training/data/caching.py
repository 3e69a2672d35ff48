"""Running the frozen part of a model once for each face, in place of once for each step."""

import hashlib
import math
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np
import safetensors.numpy
import tensorflow as tf

from data_tools.errors import InputError
from data_tools.progress import progress
from data_tools.writing import written_aside
from prn_keras.models.backbones.contract import Backbone
from prn_keras.models.blocks import image_input
from prn_keras.training.data.batches import Batch, Batches


def frozen_part(backbone: Backbone, stage: str) -> keras.Model | None:
    """From crops to `map` and `global` or, while the backbone's later stages train, to `early`."""
    if stage == "backbone":
        early = backbone.split_off_frozen()
        return early and keras.Model(early.input, {"early": early.output})
    image = image_input(backbone.size)
    return keras.Model(image, dict(zip(("map", "global"), backbone(image), strict=True)))


def compiled(frozen: keras.Model) -> Callable[[np.ndarray], Batch]:
    def forward(images: tf.Tensor) -> dict[str, tf.Tensor]:
        return {name: tf.cast(x, tf.float32) for name, x in frozen(images).items()}

    return tf.function(forward, [tf.TensorSpec(frozen.input_shape)], autograph=False)


def cache_for(
    stage: str, stages: Sequence[str], backbone: Backbone, batches: Batches, folder: Path | None
) -> None:
    """For one of the run's `stages`, if the cache fits and saves work.

    The heads share one. Other runs share it too, if it is kept in a `folder`.
    """
    recipe, maps = batches.recipe, batches.maps_to_cache
    if batches.cache and "map" in batches.cache:
        return
    batches.cache = None
    # The cache keeps one draw of the augmentation, which is too few for a backbone.
    if stage == "backbone" and (recipe.augments or not recipe.backbone.frozen_stages):
        return
    served = [name for name in stages if (name == "backbone") == (stage == "backbone")]
    saves_work = maps < sum(map(batches.steps, served)) * recipe.batch_size
    if not (saves_work and (frozen := frozen_part(backbone, stage))):
        return
    if maps * sum(4 * math.prod(x.shape[1:]) for x in frozen.outputs) > recipe.cache_gb * 1e9:
        return
    file = folder and folder / f"{_key(frozen, batches)}.safetensors"
    if file and file.exists():
        try:
            batches.cache = safetensors.numpy.load_file(file)
        except safetensors.SafetensorError as error:
            raise InputError(f"{file}: damaged; delete it, and it is made again") from error
        return
    deque(progress(batches.cache_maps(compiled(frozen)), maps, "Caching", "map"), maxlen=0)
    if file and batches.cache:
        with written_aside(file) as aside:
            safetensors.numpy.save_file(batches.cache, aside)


def _key(frozen: keras.Model, batches: Batches) -> str:
    outputs = {name: x.shape for name, x in frozen.output.items()}
    digest = hashlib.sha256(repr((batches.cache_key(), batches.recipe.precision, outputs)).encode())
    for weight in frozen.weights:
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()[:32]
