"""One run from start to end: build the parts, train each stage in turn, save and export."""

import math
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
import tomli_w

from data_tools.errors import InputError
from data_tools.faces import Preparation
from data_tools.folders import sole_writer
from data_tools.progress import progress
from prn_keras import runs
from prn_keras.models.loading import load_model
from prn_keras.saved_model import SavedModel, export_saved_model
from prn_keras.training import threshold
from prn_keras.training.batches import Batches
from prn_keras.training.config import Config
from prn_keras.training.devices import strategy_for
from prn_keras.training.loop import run_stage, stage_steps
from prn_keras.training.margin_record import record_margin
from prn_keras.training.parts import assemble, build_parts, new_backbone
from prn_keras.training.stages import Stage


def train_run(
    model: str,
    batches: Batches,
    preparation: Preparation,
    out: Path,
    config: Config,
    backbone_run: Path | None,
    devices: int | None,
) -> dict[str, Any]:
    strategy = strategy_for(devices)
    if config.batch_size % (replicas := strategy.num_replicas_in_sync):
        raise InputError(
            f"setting batch_size is {config.batch_size}: {replicas} devices can't share it"
        )
    with strategy.scope():
        keras.utils.set_random_seed(config.seed)
        backbone = (
            load_model(backbone_run).get_layer("backbone")
            if backbone_run
            else new_backbone(config.backbone, preparation.size)
        )
        parts = build_parts(model, backbone, config)

    description = {"model": model, **asdict(preparation), "size": preparation.size}
    run = description | {
        "people": batches.people,
        "training_faces": len(batches.training_faces),
        "validation_faces": len(batches.validation_faces),
        "backbone_from": backbone_run and str(backbone_run),
        "finished": False,
    }
    with sole_writer(out):
        runs.check_free_for_training(out)  # another trainer may have finished in the meantime
        runs.write_description(out / runs.RUN_FILE, run)
        for left_by_an_interrupted_run in (runs.SAVED_MODEL, runs.MARGINS):
            shutil.rmtree(out / left_by_an_interrupted_run, ignore_errors=True)
        (out / runs.CONFIG_FILE).write_text(tomli_w.dumps(config.model_dump(exclude_none=True)))

        stages = runs.STAGES[model][1:] if backbone_run else runs.STAGES[model]
        accuracies = _train_stages(stages, parts, batches, config, strategy, out)
        _save(assemble(model, parts), description, batches, out)
        run |= {"validation_accuracy": accuracies, "finished": True}
        runs.write_description(out / runs.RUN_FILE, run)
    return run


def _train_stages(
    names: tuple[str, ...],
    parts: dict[str, keras.Model],
    batches: Batches,
    config: Config,
    strategy: tf.distribute.Strategy,
    out: Path,
) -> dict[str, float | None]:
    on_frozen_backbone = [name for name in names if name != "backbone"]
    accuracies = {}
    with runs.metrics_log(out) as log:
        for name in names:
            if [name] == on_frozen_backbone[:1]:
                steps = sum(stage_steps(later, batches, config) for later in on_frozen_backbone)
                _cache_maps_if_useful(parts["backbone"], batches, config, steps)
            with strategy.scope():
                stage = Stage(name, parts, config, batches.people)
            accuracies[name] = run_stage(stage, batches, config, strategy, log)
            record_margin(stage, batches, config, out)
    return accuracies


def _cache_maps_if_useful(
    backbone: keras.Model, batches: Batches, config: Config, steps: int
) -> None:
    """Cache the maps if they fit, and if that is less work than making them at every step."""
    if config.low_resolution:  # every step sees new pixels
        return
    map_shape, maps = backbone.output_shape[1:], batches.maps_to_cache
    gigabytes = 4 * maps * math.prod(map_shape) / 1e9
    if gigabytes <= config.cache_gb and maps < steps * config.batch_size:
        forward = tf.function(backbone, [tf.TensorSpec(backbone.input_shape)], autograph=False)
        for _ in progress(batches.cache_maps(forward), maps, "Caching", "map"):
            pass


def _save(model: keras.Model, description: dict[str, Any], batches: Batches, out: Path) -> None:
    model.save(out / runs.KERAS_FILE)
    folder = out / runs.SAVED_MODEL
    export_saved_model(model, folder)
    calibration = {
        "threshold": threshold.calibrate(SavedModel(folder), batches),
        "threshold_far": threshold.FALSE_ACCEPT_RATE,
    }
    runs.write_description(folder / runs.MODEL_DESCRIPTION, description | calibration)
