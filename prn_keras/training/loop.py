"""The one training loop, which every stage of every model goes through."""

import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from data_tools.errors import InputError, Interrupted
from data_tools.progress import progress
from prn_keras.training.batches import Batches, prefetched
from prn_keras.training.checkpoints import Checkpoints, Place
from prn_keras.training.cluster import Cluster
from prn_keras.training.config import Config
from prn_keras.training.devices import synchronized_statistics, to_replicas
from prn_keras.training.logs import Logs
from prn_keras.training.monitor import Monitor
from prn_keras.training.optimizers import build_optimizer, learning_rate
from prn_keras.training.stages import Stage
from prn_keras.training.step import build_train_step
from prn_keras.training.stopping import deferred_signals


@dataclass
class Loop:
    """`place` follows the run. Only the chief has `logs`, and it alone validates and saves."""

    batches: Batches
    config: Config
    strategy: tf.distribute.Strategy
    cluster: Cluster
    checkpoints: Checkpoints
    place: Place
    logs: Logs | None
    monitor: Monitor | None

    def run_stage(self, stage: Stage, from_checkpoint: int = 0) -> None:
        config, place, steps = self.config, self.place, self.batches.steps(stage.name)
        with self.strategy.scope():
            optimizer = build_optimizer(stage.settings, stage.variables, config.precision)
        variables = [*stage.state, *optimizer.variables]
        if from_checkpoint:
            self.checkpoints.restore(from_checkpoint, variables)
        else:
            place.stage, place.step = stage.name, 0
            place.validation_accuracy[stage.name] = None

        train_step = build_train_step(stage, optimizer, self.strategy)
        load = partial(
            self.batches.training, stage.name, part=self.cluster.share_of(config.batch_size)
        )
        replicas, last_save = self.strategy.num_replicas_in_sync, time.monotonic()
        with (
            synchronized_statistics(stage.networks, replicas, config.synchronize_batch_norm),
            deferred_signals() as signals,
            closing(prefetched(load, range(place.step, steps))) as loaded,
            progress(loaded, steps, stage.name, "step", done=place.step) as bar,
        ):
            for batch in bar:
                started, rate = time.monotonic(), learning_rate(stage.settings, place.step, steps)
                optimizer.learning_rate = rate
                measured = train_step(
                    to_replicas(self.strategy, batch), tf.constant(float(len(signals)))
                )
                row: dict[str, Any] = {name: float(value) for name, value in measured.items()}
                faces_per_second = config.batch_size / (time.monotonic() - started)
                place.step += 1
                if not math.isfinite(row["loss"]):
                    raise self._diverged(f"the loss is {row['loss']}")
                stop = row.pop("stop") > 0

                if self.logs:
                    if place.step % self.batches.steps_per_epoch == 0 or place.step == steps:
                        row |= self._validate(stage)
                    self.logs.write(
                        {"stage": stage.name, "step": place.step, "learning_rate": rate, **row}
                    )
                    due = time.monotonic() - last_save >= config.checkpoint_seconds
                    if stop or due or place.step == steps:
                        self._save(variables, self.logs)
                        last_save = time.monotonic()
                bar.set_postfix_str(self._status(row, faces_per_second), refresh=False)
                if stop:
                    break
            else:  # one that came during the last step; among workers, all must stop together
                stop = bool(signals) and self.cluster.workers == 1
        if stop:
            saved = f"saved at step {place.step} of the {stage.name} stage"
            raise Interrupted(f"{saved}; the same command resumes", *signals[:1])

    def _validate(self, stage: Stage) -> dict[str, float | None]:
        figures = self.monitor.score(stage.embed) if self.monitor else {}
        if len(self.batches.validation_faces):
            right = np.concatenate([stage.validate(batch) for batch in self.batches.validation()])
            figures["validation_accuracy"] = float(right.mean())
            self.place.validation_accuracy[stage.name] = float(right.mean())
        return figures

    def _save(self, variables: Sequence[keras.Variable], logs: Logs) -> None:
        values = [variable.numpy() for variable in variables]
        if not all(np.isfinite(value).all() for value in values):
            raise self._diverged("a weight is not finite")
        self.place.metrics_bytes = logs.sync()
        self.checkpoints.save(self.place, values)

    def _diverged(self, sign: str) -> InputError:
        return InputError(
            f"{sign} at step {self.place.step} of the {self.place.stage} stage; "
            f"try a lower {self.place.stage}.learning_rate in a new run folder"
        )

    def _status(self, row: dict[str, Any], faces_per_second: float) -> str:
        status = f"{faces_per_second:.0f} faces/s, "
        status += f"loss {row['loss']:.3f}, accuracy {row['accuracy']:.0%}"
        validation = self.place.validation_accuracy[self.place.stage]
        return status if validation is None else f"{status}, validation {validation:.1%}"
