"""A stage's optimiser and learning-rate schedule."""

import math

import keras

from prn_keras.training.config import StageSettings


def learning_rate(settings: StageSettings, step: int, steps: int) -> float:
    """The rate for `step`, counted from 0."""
    done = step / steps
    if settings.schedule == "cosine":
        factor = (1 + math.cos(math.pi * done)) / 2
    else:
        factor = 0.1 ** ((done >= 0.5) + (done >= 0.75))
    warmed = min(1, (step + 1) / (settings.warmup * steps)) if settings.warmup else 1
    return settings.learning_rate * factor * warmed


def build_optimizer(
    settings: StageSettings, variables: list[keras.Variable], precision: str = "float32"
) -> keras.Optimizer:
    if settings.optimizer == "sgd":
        optimizer = keras.optimizers.SGD(settings.learning_rate, settings.momentum)
    else:
        optimizer = keras.optimizers.AdamW(
            settings.learning_rate, weight_decay=settings.weight_decay, beta_1=settings.momentum
        )
        optimizer.exclude_from_weight_decay([v for v in variables if not _decays(v)])
    if precision == "float16":  # its small gradients would round to zero
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(variables)
    return optimizer


def l2_penalty(settings: StageSettings, variables: list[keras.Variable]) -> float:
    """SGD's classic weight decay. Keras's own bypasses momentum, so it is ten times weaker."""
    if settings.optimizer != "sgd":
        return 0.0
    squares = sum(keras.ops.sum(keras.ops.square(v)) for v in variables if _decays(v))
    return settings.weight_decay / 2 * squares


def _decays(variable: keras.Variable) -> bool:
    return len(variable.shape) > 1  # kernels, but not biases or normalisation
