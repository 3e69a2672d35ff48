"""The loop over a stage's steps, which every stage of every model goes through."""

import math
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from data_tools.errors import InputError, Interrupted
from data_tools.progress import progress
from prn_keras.runs.folder import METRICS_COLUMNS
from prn_keras.training.devices.strategy import chiefs_number
from prn_keras.training.learning import Evidence, LearningCheck, validates_at_chance
from prn_keras.training.optimizers import (
    build_optimizer,
    learning_rates,
    optimizer_state,
)
from prn_keras.training.plan import Plan
from prn_keras.training.saving.checkpoints import Checkpoints, Place
from prn_keras.training.saving.logs import Logs
from prn_keras.training.step import Stage, build_train_step

COMPILING = "compiling the first step"


@dataclass
class StepLoop:
    """`place` follows the run. Only the chief has `logs`, and it alone validates and saves."""

    plan: Plan
    strategy: tf.distribute.Strategy
    checkpoints: Checkpoints
    place: Place
    logs: Logs | None

    def run_stage(self, stage: Stage, from_checkpoint: int = 0) -> None:
        recipe, batches, cluster = self.plan.config.recipe, self.plan.batches, self.plan.cluster
        place, steps = self.place, batches.steps(stage.name)
        with self.strategy.scope():
            optimizer = build_optimizer(stage.settings, stage.variables, recipe.precision)
        variables = stage.state | optimizer_state(optimizer, stage)
        if from_checkpoint:
            self.checkpoints.restore(from_checkpoint, variables)
        else:
            place.stage, place.step, place.evidence = stage.name, 0, Evidence()
            place.validation_accuracy[stage.name] = None
        learning = LearningCheck(stage.name, batches, place.evidence)
        if complaint := learning.complaint(place.step):  # it was stopped for this before
            raise self._not_learning(complaint)

        rate_at = learning_rates(stage.settings, steps)
        train_step = build_train_step(stage, optimizer, self.strategy)
        part = cluster.share_of(recipe.batch_size, self.strategy.num_replicas_in_sync)
        last_save = time.monotonic()
        with (
            deferred_signals() as signals,
            closing(batches.ahead(stage.name, range(place.step, steps), part)) as loaded,
            progress(loaded, steps, stage.name, "step", done=place.step, status=COMPILING) as bar,
        ):
            for batch in bar:
                started, rate = time.monotonic(), rate_at(place.step)
                optimizer.learning_rate = rate
                measured = train_step(batch, place.step / steps, bool(signals))
                row = {name: value for name, value in measured.items() if name in METRICS_COLUMNS}
                row["learning_rate"] = rate
                faces_per_second = recipe.batch_size / (time.monotonic() - started)
                place.step += 1
                if not math.isfinite(row["loss"]):
                    raise self._diverged(f"the loss is {row['loss']}")
                stop = measured["stop"] > 0
                if stage.start and place.step == steps:  # before its validation and checkpoint
                    stage.start.pull_back(recipe.backbone.pull_back)

                learning.add_step(measured)
                if place.step % batches.steps_per_epoch == 0 or place.step == steps:
                    row |= self._score_benchmark(stage) | self._validate(stage, learning)
                complaint = learning.complaint(place.step)

                if self.logs:
                    self.logs.write(row | {"stage": stage.name, "step": place.step})
                    due = time.monotonic() - last_save >= recipe.checkpoint_seconds
                    if stop or complaint or due or place.step == steps:
                        self._save(variables, self.logs)
                        last_save = time.monotonic()
                bar.set_postfix_str(self._status(row, faces_per_second), refresh=False)
                if complaint:
                    raise self._not_learning(complaint)
                if stop:
                    break
            else:  # one that came during the last step; among workers, all must stop together
                stop = bool(signals) and cluster.workers == 1
        if stop:
            saved = f"saved at step {place.step} of the {stage.name} stage"
            raise Interrupted(f"{saved}; the same command resumes", *signals[:1])

    def _score_benchmark(self, stage: Stage) -> dict[str, float]:
        """The columns of metrics.csv that `--score` fills."""
        monitor = self.plan.monitor
        scores = monitor.score(stage.embed) if monitor and self.plan.cluster.is_chief else {}
        if scores:
            self.place.benchmark[stage.name] = scores
        return {f"benchmark_{name}": value for name, value in scores.items()}

    def _validate(self, stage: Stage, learning: LearningCheck) -> dict[str, float]:
        """The chief's validation accuracy. Every worker learns whether it was at chance."""
        batches, cluster = self.plan.batches, self.plan.cluster
        columns, is_at_chance = {}, False
        if cluster.is_chief and len(batches.validation_faces):
            loaded = batches.as_stored(batches.validation_faces)
            predicted = np.concatenate([stage.predict(batch) for batch in loaded])
            labels = batches.labels[batches.validation_faces[: len(predicted)]]  # see `max_steps`
            accuracy = float(np.mean(predicted == labels))
            columns["validation_accuracy"] = self.place.validation_accuracy[stage.name] = accuracy
            is_at_chance = validates_at_chance(predicted, labels)
        learning.add_validation(bool(chiefs_number(self.strategy, cluster, is_at_chance)))
        return columns

    def _save(self, variables: Mapping[str, keras.Variable], logs: Logs) -> None:
        values = {name: variable.numpy() for name, variable in variables.items()}
        if not all(np.isfinite(value).all() for value in values.values()):
            raise self._diverged("a weight is not finite")
        self.place.metrics_bytes = logs.sync()
        self.checkpoints.save(self.place, values)

    def _diverged(self, sign: str) -> InputError:
        return InputError(
            f"{sign} at step {self.place.step} of the {self.place.stage} stage; "
            f"try a lower {self.place.stage}.learning_rate in a new run folder"
        )

    def _not_learning(self, complaint: str) -> InputError:
        return InputError(
            f"the {self.place.stage} stage is not learning: at step {self.place.step}, "
            f"{complaint}. Start again in a new run folder or, to carry on all the same, add "
            "--set stop_if_not_learning=false"
        )

    def _status(self, row: dict[str, Any], faces_per_second: float) -> str:
        status = f"{faces_per_second:.0f} faces/s, "
        status += f"loss {row['loss']:.3f}, accuracy {row['accuracy']:.0%}"
        validation = self.place.validation_accuracy[self.place.stage]
        status += "" if validation is None else f", validation {validation:.1%}"
        scores = self.place.benchmark.get(self.place.stage, {})
        return status + "".join(f", benchmark {name} {value:.2%}" for name, value in scores.items())


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Puts off Ctrl-C and SIGTERM until a checkpoint is saved, but not a second Ctrl-C."""
    received: list[int] = []

    def receive(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    can_handle = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, receive)
        for number in (signal.SIGINT, signal.SIGTERM)
        if can_handle
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
