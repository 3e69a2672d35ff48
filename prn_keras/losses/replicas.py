"""A mean loss on several replicas, whose gradients the optimiser sums."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras

_caller_divides = ContextVar("caller_divides", default=False)


def replicas_share(mean_loss: Any) -> Any:
    """Divides a replica's mean loss by the number of replicas, as Keras's own losses do.

    `fit` leaves a scalar loss as it is, so four replicas would otherwise step four times as far.
    """
    if keras.backend.backend() != "tensorflow" or _caller_divides.get():
        return mean_loss
    import tensorflow as tf

    return mean_loss / tf.distribute.get_strategy().num_replicas_in_sync


@contextmanager
def undivided_losses() -> Iterator[None]:
    """For a loop that divides its total loss itself, which may include a plugin's plain mean."""
    token = _caller_divides.set(True)
    try:
        yield
    finally:
        _caller_divides.reset(token)
