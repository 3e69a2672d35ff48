"""Running the frozen part of a model once for each face, in place of once for each step."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from data_tools.locks import locked
from data_tools.progress import progress
from prn_keras.models.backbones.contract import Backbone
from prn_keras.models.blocks import image_input
from prn_keras.training.data.batches import Batch, Batches
from prn_keras.training.data.map_cache import MapCache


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

    traced = tf.function(forward, [tf.TensorSpec(frozen.input_shape)], autograph=False)
    return lambda inputs: traced(as_floats(inputs))


def as_floats(inputs: Any) -> tf.Tensor:
    """Crops travel as uint8, a quarter of the bytes, and become 0..1 (A.2) on their device."""
    inputs = tf.convert_to_tensor(inputs)
    return tf.cast(inputs, tf.float32) / 255 if inputs.dtype == tf.uint8 else inputs


def worth_caching(
    stage: str, stages: Sequence[str], backbone: Backbone, batches: Batches
) -> keras.Model | None:
    """The frozen part for one of the run's `stages`, if its cache would fit and save work."""
    recipe, maps = batches.recipe, len(batches.rows_to_cache)
    # The cache keeps one draw of the augmentation, which is too few for a backbone.
    if stage == "backbone" and (recipe.augments or not recipe.backbone.frozen_stages):
        return None
    served = [name for name in stages if (name == "backbone") == (stage == "backbone")]
    saves_work = maps < sum(map(batches.steps, served)) * recipe.batch_size
    if not (saves_work and (frozen := frozen_part(backbone, stage))):
        return None
    return frozen if cache_bytes(frozen, batches) <= recipe.cache_gb * 1e9 else None


def cache_bytes(frozen: keras.Model, batches: Batches) -> int:
    return len(batches.rows_to_cache) * sum(4 * math.prod(x.shape[1:]) for x in frozen.outputs)


def cache_for(
    stage: str, stages: Sequence[str], backbone: Backbone, batches: Batches, folder: Path | None
) -> None:
    """Gives the `batches` the cache for one of the run's `stages`, if that is worth it.

    The heads share one. Other runs share it too, if it is kept in a `folder`.
    """
    if batches.cache and "map" in batches.cache:
        return
    early_maps, batches.cache = batches.cache, None
    if not (frozen := worth_caching(stage, stages, backbone, batches)):
        return
    file = folder and folder / f"{_key(frozen, batches)}.safetensors"
    maps = len(batches.rows_to_cache)
    # Of two runs that start together, one fills the file and the other then reads it.
    with locked(file.with_name(f".{file.stem}.lock")) if file else nullcontext():
        if file and file.exists():
            del early_maps  # before the file takes as much memory
            batches.cache = MapCache.load(file)
            return
        if early_maps:  # only the layers that have just trained are left to run
            early = keras.Input(early_maps.blocks[0]["early"].shape[1:])
            outputs = dict(zip(("map", "global"), backbone(None, early=early), strict=True))
            batches.cache = _fill(keras.Model(early, outputs), "early", early_maps.drain(), maps)
        else:
            batches.cache = _fill(frozen, "image", batches.blocks_to_cache(), maps)
        if file:
            batches.cache.save(file)


def _fill(network: keras.Model, source: str, blocks: Iterable[Batch], maps: int) -> MapCache:
    """Caches the blocks, with the network's outputs in place of its input, which is `source`."""
    run, filled = compiled(network), []
    with progress(None, maps, "Caching", "map") as bar:
        for block in blocks:
            kept = {name: block[name] for name in ("row", "labels", "pose", "landmarks")}
            filled.append(kept | {name: np.array(x) for name, x in run(block[source]).items()})
            bar.update(len(block["row"]))
    return MapCache(filled)


def _key(frozen: keras.Model, batches: Batches) -> str:
    outputs = {name: x.shape for name, x in frozen.output.items()}
    digest = hashlib.sha256(repr((batches.cache_key(), batches.recipe.precision, outputs)).encode())
    for weight in frozen.weights:
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()[:32]
