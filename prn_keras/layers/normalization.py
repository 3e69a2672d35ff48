"""Batch normalisation: the settings that every network here uses, and a form for counted rows."""

from typing import Any

import keras
from keras import ops

# Keras's 0.99 leaves the running statistics stale after a short stage. These are ResNet's values.
MOMENTUM = 0.9
EPSILON = 1e-5


def batch_normalization(**kwargs: Any) -> keras.layers.BatchNormalization:
    return keras.layers.BatchNormalization(momentum=MOMENTUM, epsilon=EPSILON, **kwargs)


def batch_mean(values: Any, synchronized: bool) -> Any:
    """The mean over the first axis and, if `synchronized`, over every replica's rows too."""
    if synchronized:
        return ops.moments(values, axes=[0], synchronized=True)[0]
    return ops.mean(values, axis=0)


class CountedBatchNormalization(keras.layers.Layer):
    """Normalises `rows` (R, C) as if each stood in the batch `counts` (R, 1) times.

    The weights are those of Keras's `BatchNormalization`, in the same order.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.synchronized = False

    def build(self, rows_shape: tuple) -> None:
        def per_channel(name: str, start: str, **kwargs: Any) -> keras.Variable:
            return self.add_weight(
                name=name, shape=rows_shape[-1:], initializer=start, autocast=False, **kwargs
            )

        self.gamma = per_channel("gamma", "ones")
        self.beta = per_channel("beta", "zeros")
        running: dict[str, Any] = {"trainable": False, "aggregation": "mean"}
        self.moving_mean = per_channel("moving_mean", "zeros", **running)
        self.moving_variance = per_channel("moving_variance", "ones", **running)

    def call(self, rows: Any, counts: Any, training: bool | None = None) -> Any:
        rows = ops.cast(rows, self.variable_dtype)
        if training and self.trainable:
            mean = self._counted_mean(rows, counts)
            # The variance's derivative by the mean is zero, so none is computed.
            variance = self._counted_mean(ops.square(rows - ops.stop_gradient(mean)), counts)
            for moving, now in ((self.moving_mean, mean), (self.moving_variance, variance)):
                moving.assign(MOMENTUM * moving + (1 - MOMENTUM) * now)
        else:
            mean, variance = self.moving_mean, self.moving_variance
        scale = self.gamma * ops.rsqrt(variance + EPSILON)
        return ops.cast(rows * scale + (self.beta - mean * scale), self.compute_dtype)

    def _counted_mean(self, values: Any, counts: Any) -> Any:
        total = ops.matmul(ops.transpose(ops.cast(counts, values.dtype)), values)
        count = ops.sum(counts, keepdims=True)
        return batch_mean(total, self.synchronized) / batch_mean(count, self.synchronized)
