"""A stage's optimiser: its schedule, its update and its state."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from prn_keras.runs.settings import StageRecipe
from prn_keras.training.step import Stage


def learning_rates(settings: StageRecipe, steps: int) -> Callable[[int], float]:
    """The rate at each step from 0. Unlike Keras's, the warm-up doesn't delay the decay."""
    rate, schedules = settings.learning_rate, keras.optimizers.schedules
    if settings.schedule == "cosine":
        decayed = schedules.CosineDecay(rate, steps)
    else:
        last_steps = [math.ceil(share * steps) - 1 for share in (0.5, 0.75)]
        decayed = schedules.PiecewiseConstantDecay(last_steps, [rate, rate / 10, rate / 100])
    warm_at = max(1, settings.warmup * steps)
    return lambda step: float(decayed(step)) * min(1, (step + 1) / warm_at)


class AgreedLossScale(keras.optimizers.LossScaleOptimizer):
    """Keras skips a step by one replica's gradients, before they are summed. All must agree."""

    def check_finite(self, grads: Sequence[Any]) -> tf.Tensor:
        overflows = tf.cast(tf.logical_not(super().check_finite(grads)), tf.float32)
        return tf.equal(tf.distribute.get_replica_context().all_reduce("sum", overflows), 0)


class MomentumSgd(keras.optimizers.SGD):
    """SGD with classic weight decay. Keras's own bypasses momentum, so it is ten times weaker.

    One fused operation updates each weight, which keeps the graph of several replicas small.
    """

    def __init__(self, learning_rate: float, momentum: float, l2: float) -> None:
        super().__init__(learning_rate, momentum)
        self.l2 = l2

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        if _decays(variable):
            gradient += self.l2 * variable  # the gradient of l2 / 2 · ‖w‖²
        if not self.momentum:
            super().update_step(gradient, variable, learning_rate)
            return
        velocity = self.momentums[self._get_variable_index(variable)].value
        tf.raw_ops.ResourceApplyKerasMomentum(
            var=variable.handle,
            accum=velocity.handle,
            lr=learning_rate,
            grad=gradient,
            momentum=self.momentum,
        )


def build_optimizer(
    settings: StageRecipe, variables: list[keras.Variable], precision: str = "float32"
) -> keras.Optimizer:
    if settings.optimizer == "sgd":
        optimizer = MomentumSgd(settings.learning_rate, settings.momentum, settings.weight_decay)
    else:
        adaptive = (
            keras.optimizers.AdamW if settings.optimizer == "adamw" else keras.optimizers.Lamb
        )
        optimizer = adaptive(
            settings.learning_rate, weight_decay=settings.weight_decay, beta_1=settings.momentum
        )
        optimizer.exclude_from_weight_decay([v for v in variables if not _decays(v)])
    if precision == "float16":  # its small gradients would round to zero
        optimizer = AgreedLossScale(optimizer)
    optimizer.build(variables)
    return optimizer


def _decays(variable: keras.Variable) -> bool:
    return len(variable.shape) > 1  # kernels, but not biases or normalisation


def optimizer_state(optimizer: keras.Optimizer, stage: Stage) -> dict[str, keras.Variable]:
    """Its variables, each slot named for the trained weight that it serves."""
    name_of = {id(variable): name for name, variable in stage.state.items()}
    named, owners = {}, {kind: iter(stage.variables) for kind in ("momentum", "velocity")}
    for variable in optimizer.variables:
        kind = variable.name.rpartition("_")[2]
        name = f"{kind}/{name_of[id(next(owners[kind]))]}" if kind in owners else variable.name
        named[f"inner/{name}" if name in named else name] = variable  # under loss scaling
    return {f"optimizer/{name}": variable for name, variable in named.items()}
