"""One optimiser step of a stage, on every replica."""

from collections.abc import Callable

import keras
import tensorflow as tf

from prn_keras.training.optimizers import l2_penalty
from prn_keras.training.stages import Stage, Tensors


def build_train_step(
    stage: Stage, optimizer: keras.Optimizer, strategy: tf.distribute.Strategy
) -> Callable[[Tensors, tf.Tensor], Tensors]:
    """It returns the replicas' mean measures, and a `stop` over 0 if any worker wants to stop."""
    replicas = strategy.num_replicas_in_sync

    def replica_step(batch: Tensors, stop: tf.Tensor) -> Tensors:
        with tf.GradientTape() as tape:
            measured = stage.measure(batch)
            # The optimiser sums the replicas' gradients.
            objective = (measured["loss"] + l2_penalty(stage.settings, stage.variables)) / replicas
            objective = optimizer.scale_loss(objective)
        gradients = tape.gradient(objective, stage.variables)
        optimizer.apply([tf.convert_to_tensor(g) for g in gradients], stage.variables)
        return measured | {"stop": tf.identity(stop)}

    @tf.function(autograph=False)
    def train_step(batch: Tensors, stop: tf.Tensor) -> Tensors:
        measured = strategy.run(replica_step, args=(batch, stop))
        return {name: strategy.reduce("mean", value, axis=None) for name, value in measured.items()}

    return train_step
