"""One run from start to end: build the parts, train each stage in turn, save and export."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from typing import Any, Self

import keras

from data_tools.environment import use_tensorflow
from data_tools.errors import InputError
from data_tools.progress import note
from data_tools.writing import naming, remove_left_aside, sole_writer
from prn_keras.models import STAGES
from prn_keras.models.face_model import FaceModel
from prn_keras.models.loading import load_face_model
from prn_keras.models.walking import named_variables, set_precision
from prn_keras.runs.description import stored_fields, write_description
from prn_keras.runs.folder import CHECKPOINTS, CONFIG_FILE, RUN_FILE, finished_run
from prn_keras.runs.presets import store_config
from prn_keras.training.data.caching import cache_for
from prn_keras.training.devices.strategy import (
    about_devices,
    chiefs_number,
    strategy_for,
    tensorflow_errors,
)
from prn_keras.training.loop import Loop
from prn_keras.training.networks import starting_model
from prn_keras.training.objectives import Stage
from prn_keras.training.optimizers import pulling_back
from prn_keras.training.planning import Plan
from prn_keras.training.saving.checkpoints import Checkpoints, Place
from prn_keras.training.saving.finishing import choose_threshold, export_run, save_keras
from prn_keras.training.saving.logs import Logs
from prn_keras.training.saving.margins import record_margin
from prn_keras.training.saving.resuming import as_begun, check_can_train


class Run:
    def __init__(self, plan: Plan, devices: int | None) -> None:
        self.plan, self.out, self.config, self.cluster = plan, plan.out, plan.config, plan.cluster
        use_tensorflow()
        self.strategy = strategy_for(devices, plan.cluster)

    @contextmanager
    def begun(self) -> Iterator[Self]:
        """Builds the model, and holds the run folder."""
        if self.config.batch_size % (replicas := self.strategy.num_replicas_in_sync):
            raise InputError(
                f"setting batch_size is {self.config.batch_size}: {replicas} devices can't share it"
            )
        if self.config.backbone.xla and replicas > 1 and self.config.synchronize_batch_norm:
            raise InputError(
                "setting backbone.xla needs synchronize_batch_norm=false on several devices"
            )
        with naming(self.out), tensorflow_errors(self.out, self.cluster), ExitStack() as stack:
            with self.strategy.scope():
                self._model = starting_model(self.plan.description, self.config, self.plan.start)
                set_precision(self._model.parts.values(), self.config.precision)
                if "backbone" in self.plan.stages:  # now, as it may be refused
                    self._model.backbone.freeze_early_stages(self.config.backbone.frozen_stages)
            if self.cluster.is_chief:
                stack.enter_context(sole_writer(self.out))
                self._write_start()
            yield self
            chiefs_number(self.strategy, self.cluster, 0)  # leaving early would look like a loss

    def fit(self) -> FaceModel:
        """Trains the stages that are left, and writes model.keras."""
        checkpoints, is_chief = Checkpoints(self.out), self.cluster.is_chief
        note(*about_devices(self.strategy, self.cluster, self.config.precision))
        number = chiefs_number(self.strategy, self.cluster, is_chief and checkpoints.newest_whole())
        place = checkpoints.place(number) if number else Place()
        if number:
            note(f"Resuming from step {place.step} of the {place.stage} stage")
        if self.plan.monitor and is_chief:
            self.plan.monitor.detect(self.plan.batches.preparation)
        with closing(Logs(self.out, place.metrics_bytes)) if is_chief else nullcontext() as logs:
            self._train_stages(Loop(self.plan, self.strategy, checkpoints, place, logs), number)
        self.plan.description["validation_accuracy"] = place.validation_accuracy if is_chief else {}
        if place.benchmark:
            self.plan.description["benchmark"] = place.benchmark
        if is_chief:
            save_keras(self._model, self.out)
        return self._model

    def export(self, model: FaceModel) -> dict[str, Any]:
        """Finishes the run, and returns its description."""
        if self.cluster.is_chief:
            # Loaded again, the model has plain variables, and its export involves no other worker.
            plain = load_face_model(self.out) if self.strategy.num_replicas_in_sync > 1 else model
            export_run(
                plain,
                self.out,
                self.plan.description,
                partial(choose_threshold, self.plan.batches),
            )
            return stored_fields(finished_run(self.out))
        return self.plan.description | {"finished": True}

    def _write_start(self) -> None:
        check_can_train(self.out, self.plan.description)  # again, now that we hold the lock
        write_description(self.out / RUN_FILE, self.plan.description)
        self.plan.trained_on.write(self.out)
        store_config(as_begun(self.out, self.config), self.out)
        remove_left_aside(self.out, "|".join(map(re.escape, (RUN_FILE, CONFIG_FILE))))
        remove_left_aside(self.out / CHECKPOINTS, r"\d+\.npz")

    def _train_stages(self, loop: Loop, checkpoint: int) -> None:
        batches = self.plan.batches
        names = self.plan.stages
        on_frozen_backbone = [name for name in names if name != "backbone"]
        # Before a checkpoint replaces the starting weights.
        pull_back = pulling_back(self._model.backbone.network, self.config.backbone.pull_back)
        if checkpoint:
            names = names[names.index(loop.place.stage) :]
            # Now, as the cache needs the trained backbone.
            loop.checkpoints.restore(checkpoint, named_variables(self._model.parts))
        for name in names:
            if self.cluster.workers == 1 and name in (
                "backbone",
                *on_frozen_backbone[:1],
                names[0],
            ):
                cache_for(
                    [name] if name == "backbone" else on_frozen_backbone,
                    self._model.backbone,
                    batches,
                    self.config,
                )
            if name == "fusion" and self.config.fusion.kind == "mix":
                loop.run_mix(self._model)
                continue
            with self.strategy.scope():
                keras.utils.set_random_seed(self.config.seed + 1 + STAGES["C"].index(name))
                stage = Stage(name, self._model, self.config, batches.people)
            resumed = checkpoint if name == names[0] else 0
            if name in self.plan.start.tuned_parts and not resumed:
                stage.start_from_mean_embeddings(
                    batches.as_stored(batches.some_of_each(batches.training_faces))
                )
            loop.run_stage(stage, resumed, pull_back if name == "backbone" else None)
            if self.cluster.is_chief:
                record_margin(stage, batches, self.config, self.out)
