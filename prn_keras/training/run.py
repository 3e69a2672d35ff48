"""One run from start to end: build the parts, train each stage in turn, save and export."""

import math
import shutil
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
import tomli_w

from data_tools.errors import InputError
from data_tools.folders import sole_writer, written_aside
from data_tools.progress import note, progress
from prn_keras import runs
from prn_keras.export.saved_model import export_saved_model
from prn_keras.models.loading import load_model
from prn_keras.saved_model import SavedModel
from prn_keras.training import threshold
from prn_keras.training.batches import Batches
from prn_keras.training.checkpoints import Checkpoints, Place
from prn_keras.training.cluster import Cluster
from prn_keras.training.config import Config
from prn_keras.training.devices import chiefs_number, strategy_for
from prn_keras.training.logs import Logs
from prn_keras.training.loop import Loop
from prn_keras.training.margin_record import record_margin
from prn_keras.training.monitor import Monitor
from prn_keras.training.parts import (
    assemble,
    build_parts,
    given_backbone,
    new_backbone,
    set_precision,
)
from prn_keras.training.resuming import check_can_train
from prn_keras.training.stages import Stage


@dataclass(frozen=True)
class Run:
    """`description` is what goes into run.json."""

    description: dict[str, Any]
    out: Path
    batches: Batches
    config: Config
    backbone: Path | None
    cluster: Cluster
    monitor: Monitor | None

    def train(self, devices: int | None) -> dict[str, Any]:
        try:
            return self._train(strategy_for(devices, self.cluster))
        except tf.errors.OpError as error:
            if isinstance(error, tf.errors.ResourceExhaustedError):
                raise InputError(
                    f"out of memory or disk: {error.message.strip().splitlines()[0]}"
                ) from error
            if self.cluster.workers > 1:
                lost = f"lost contact with a worker ({type(error).__name__})"
                raise InputError(f"{lost}; start them all again to resume") from error
            raise

    def _train(self, strategy: tf.distribute.Strategy) -> dict[str, Any]:
        config, is_chief = self.config, self.cluster.is_chief
        if config.batch_size % (replicas := strategy.num_replicas_in_sync):
            raise InputError(
                f"setting batch_size is {config.batch_size}: {replicas} devices can't share it"
            )
        with strategy.scope():
            parts = self._build_parts()
        checkpoints = Checkpoints(self.out)
        with ExitStack() as stack:
            if is_chief:
                stack.enter_context(sole_writer(self.out))
                self._begin()
            number = checkpoints.newest_whole() if is_chief else 0
            number = chiefs_number(strategy, self.cluster, number)
            if place := checkpoints.place(number) if number else None:
                note(f"Resuming from step {place.step} of the {place.stage} stage")
            place = place or Place()
            logs = (
                stack.enter_context(closing(Logs(self.out, place.metrics_bytes)))
                if is_chief
                else None
            )
            if self.monitor and is_chief:
                self.monitor.detect(self.batches.preparation)

            loop = Loop(
                self.batches, config, strategy, self.cluster, checkpoints, place, logs, self.monitor
            )
            self._train_stages(parts, loop, number)
            accuracies = place.validation_accuracy if is_chief else {}
            finished = {"validation_accuracy": accuracies, "finished": True}
            if is_chief:
                self._save(assemble(self.description["model"], parts), distributed=replicas > 1)
                runs.write_description(self.out / runs.RUN_FILE, self.description | finished)
                shutil.rmtree(self.out / runs.CHECKPOINTS, ignore_errors=True)
        chiefs_number(strategy, self.cluster, 0)  # a worker that left early would look lost
        return self.description | finished

    def _build_parts(self) -> dict[str, keras.Model]:
        keras.utils.set_random_seed(self.config.seed)
        if self.backbone:
            backbone = given_backbone(self.backbone, self.batches.preparation)
        else:
            backbone = new_backbone(self.config.backbone, self.batches.preparation.size)
        parts = build_parts(self.description["model"], backbone, self.config)
        for part in parts.values():
            set_precision(part, self.config.precision)
        return parts

    def _begin(self) -> None:
        check_can_train(self.out, self.description, self.config)  # again, now that we hold the lock
        runs.write_description(self.out / runs.RUN_FILE, self.description)
        with written_aside(self.out / runs.CONFIG_FILE) as aside:
            aside.write_text(tomli_w.dumps(self.config.model_dump(exclude_none=True)))
        shutil.rmtree(self.out / runs.SAVED_MODEL, ignore_errors=True)
        for left_by_a_kill in self.out.glob("**/.[0-9]*.*"):
            left_by_a_kill.unlink()

    def _train_stages(self, parts: dict[str, keras.Model], loop: Loop, checkpoint: int) -> None:
        names = runs.STAGES[self.description["model"]][1 if self.backbone else 0 :]
        on_frozen_backbone = [name for name in names if name != "backbone"]
        if checkpoint:
            names = names[names.index(loop.place.stage) :]
            # The cache needs the trained backbone, whose variables come first.
            loop.checkpoints.restore(checkpoint, parts["backbone"].variables)
        for name in names:
            if name != "backbone" and not self.batches.is_cached and self.cluster.workers == 1:
                self._cache_maps_if_useful(parts["backbone"], on_frozen_backbone)
            with loop.strategy.scope():
                keras.utils.set_random_seed(self.config.seed + 1 + runs.STAGES["C"].index(name))
                stage = Stage(name, parts, self.config, self.batches.people)
            loop.run_stage(stage, checkpoint if name == names[0] else 0)
            if self.cluster.is_chief:
                record_margin(stage, self.batches, self.config, self.out)

    def _cache_maps_if_useful(self, backbone: keras.Model, stages: list[str]) -> None:
        """Cache the maps if they fit, and if that is less work than making them at every step."""
        maps, steps = self.batches.maps_to_cache, sum(map(self.batches.steps, stages))
        gigabytes = 4 * maps * math.prod(backbone.output_shape[1:]) / 1e9
        if gigabytes <= self.config.cache_gb and maps < steps * self.config.batch_size:
            forward = tf.function(
                lambda images: tf.cast(backbone(images, training=False), tf.float32),
                [tf.TensorSpec(backbone.input_shape)],
                autograph=False,
            )
            for _ in progress(self.batches.cache_maps(forward), maps, "Caching", "map"):
                pass

    def _save(self, model: keras.Model, distributed: bool) -> None:
        set_precision(model, "float32")
        model.save(self.out / runs.KERAS_FILE)
        folder = self.out / runs.SAVED_MODEL
        # Loaded again, the model has plain variables, and its export involves no other worker.
        export_saved_model(load_model(self.out) if distributed else model, folder)
        fields = {name: self.description[name] for name in ("model", "align", "landmarks", "size")}
        calibration = threshold.calibrate(SavedModel(folder), self.batches)
        runs.write_description(folder / runs.MODEL_DESCRIPTION, fields | calibration)
