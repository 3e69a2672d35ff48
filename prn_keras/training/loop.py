"""The one training loop, which every stage of every model goes through."""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from data_tools.errors import InputError
from data_tools.progress import progress
from prn_keras.training.batches import Batches
from prn_keras.training.config import Config
from prn_keras.training.devices import synchronized_statistics
from prn_keras.training.optimizers import build_optimizer, l2_penalty, learning_rate
from prn_keras.training.stages import Stage, Tensors


def stage_steps(stage: str, batches: Batches, config: Config) -> int:
    faces = getattr(config, stage).epochs * len(batches.training_faces)
    steps = math.ceil(faces / config.batch_size)
    return min(steps, config.max_steps or steps)


def run_stage(
    stage: Stage,
    batches: Batches,
    config: Config,
    strategy: tf.distribute.Strategy,
    log: Callable[[dict], None],
) -> float | None:
    """Train a stage, logging every step. Returns its last validation accuracy, if it has one."""
    steps, replicas = stage_steps(stage.name, batches, config), strategy.num_replicas_in_sync
    steps_per_epoch = math.ceil(len(batches.training_faces) / config.batch_size)
    with strategy.scope():
        optimizer = build_optimizer(stage.settings, stage.variables)

    def replica_step(batch: Tensors) -> Tensors:
        with tf.GradientTape() as tape:
            measured = stage.measure(batch)
            # The optimiser sums the replicas' gradients.
            objective = (measured["loss"] + l2_penalty(stage.settings, stage.variables)) / replicas
        gradients = tape.gradient(objective, stage.variables)
        optimizer.apply([tf.convert_to_tensor(g) for g in gradients], stage.variables)
        return measured

    @tf.function(autograph=False)
    def train_step(batch: Tensors) -> Tensors:
        measured = strategy.run(replica_step, args=(batch,))
        return {name: strategy.reduce("mean", value, axis=None) for name, value in measured.items()}

    validate = tf.function(stage.validate, autograph=False, reduce_retracing=True)
    validation_accuracy = None
    dataset = strategy.experimental_distribute_dataset(_dataset(stage.name, batches, steps))
    with synchronized_statistics(stage.networks, replicas):
        bar = progress(dataset, steps, stage.name, "step")
        for step, batch in enumerate(bar, start=1):
            rate = learning_rate(stage.settings, step - 1, steps)
            optimizer.learning_rate = rate
            row = {name: float(value) for name, value in train_step(batch).items()}
            if not math.isfinite(row["loss"]):
                raise InputError(
                    f"the loss is {row['loss']} at step {step} of the {stage.name} stage; "
                    f"try a lower {stage.name}.learning_rate"
                )
            if len(batches.validation_faces) and (step % steps_per_epoch == 0 or step == steps):
                right = np.concatenate([validate(batch) for batch in batches.validation()])
                row["validation_accuracy"] = validation_accuracy = float(right.mean())
            log({"stage": stage.name, "step": step, "learning_rate": rate, **row})
            status = f"loss {row['loss']:.3f}, accuracy {row['accuracy']:.0%}"
            if validation_accuracy is not None:
                status += f", validation {validation_accuracy:.1%}"
            bar.set_postfix_str(status, refresh=False)
    return validation_accuracy


def _dataset(stage: str, batches: Batches, steps: int) -> tf.data.Dataset:
    signature = {
        name: tf.TensorSpec(array.shape, array.dtype)
        for name, array in batches.training(stage, 0).items()
    }
    return tf.data.Dataset.from_generator(
        lambda: (batches.training(stage, step) for step in range(steps)), output_signature=signature
    ).prefetch(2)
