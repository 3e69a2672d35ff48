"""Batch statistics while a stage trains: fused on one device, and over the global batch on several.

Keras's own layer takes many passes over a map, and five all-reduces a step. For the length of a
stage its `call` is replaced by one with the same result, so saved models keep the stock layer.
"""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from prn_keras.losses.margin import RunningStandardScore
from prn_keras.models.walking import every_layer


class BatchStatistics:
    """Within `in_use`, a training call leaves its batch's moments to be taken by `pending`."""

    def __init__(self, networks: Iterable[keras.Layer], replicas: int, synchronize: bool) -> None:
        self._layers = [layer for _, layer in chain.from_iterable(map(every_layer, networks))]
        self._replicas, self.synchronized = replicas, synchronize and replicas > 1
        self._of_replica = threading.local()  # each replica is traced on a thread of its own
        self._norms = [
            layer
            for layer in self._layers
            if type(layer) is layers.BatchNormalization
            and layer.axis == -1
            and not getattr(layer, "renorm", False)
        ]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """It is undone, since other backends refuse synchronised layers."""
        others = [layer for layer in self._layers if hasattr(layer, "synchronized")]
        for layer in others:
            layer.synchronized = (
                self._replicas > 1 if isinstance(layer, RunningStandardScore) else self.synchronized
            )
        for number, layer in enumerate(self._norms):
            layer.call = partial(self._call, number)
        try:
            yield
        finally:
            for layer in others:
                layer.synchronized = False
            for layer in self._norms:
                del layer.call

    def pending(self) -> dict[int, tf.Tensor]:
        """This replica's since it last asked: mean and variance, by the layer's number."""
        return vars(self._of_replica).pop("moments", {})

    def update(self, strategy: tf.distribute.Strategy, pending: Mapping[int, Any]) -> None:
        """Moves the running statistics, from outside the replicas."""
        for number, moments in pending.items():
            layer, agreed = self._norms[number], self.synchronized or self._replicas == 1
            moments = (
                strategy.experimental_local_results(moments)[0]
                if agreed
                else strategy.reduce("mean", moments, axis=None)
            )
            for moving, now in zip(
                (layer.moving_mean, layer.moving_variance), tf.unstack(moments), strict=True
            ):
                moving.assign(layer.momentum * moving.value + (1 - layer.momentum) * now)

    def _call(
        self, number: int, inputs: tf.Tensor, training: bool | None = None, mask: Any = None
    ) -> tf.Tensor:
        layer = self._norms[number]
        gamma = layer.gamma.value if layer.scale else tf.ones(inputs.shape[-1])
        beta = layer.beta.value if layer.center else tf.zeros(inputs.shape[-1])
        is_training, inputs = training and layer.trainable, tf.cast(inputs, layer.compute_dtype)
        if is_training and self.synchronized:
            outputs, mean, variance = _synchronized(
                tf.cast(inputs, tf.float32), gamma, beta, layer.epsilon
            )
        elif is_training and len(inputs.shape) == 4:
            outputs, mean, unbiased = tf.compat.v1.nn.fused_batch_norm(
                inputs, gamma, beta, epsilon=layer.epsilon
            )
            variance = unbiased * (
                1 - inputs.shape[-1] / tf.cast(tf.size(inputs, tf.int64), tf.float32)
            )
        else:
            x = tf.cast(inputs, tf.float32)
            mean, variance = (
                tf.nn.moments(x, list(range(len(x.shape) - 1)))
                if is_training
                else (layer.moving_mean.value, layer.moving_variance.value)
            )
            outputs = tf.nn.batch_normalization(x, mean, variance, beta, gamma, layer.epsilon)
        if is_training:
            vars(self._of_replica).setdefault("moments", {})[number] = tf.stop_gradient(
                [mean, variance]
            )
        return tf.cast(outputs, inputs.dtype)


def _synchronized(x: tf.Tensor, gamma: Any, beta: Any, epsilon: float) -> tuple[tf.Tensor, ...]:
    """The outputs, mean and variance over all replicas, which have as many faces each.

    It takes one all-reduce each way. The gradient is written out, because autodiff's has more
    operations, and tracing them for every replica delays the first step.
    """
    context, axes = tf.distribute.get_replica_context(), tf.range(len(x.shape) - 1)
    count = tf.cast(tf.size(x, tf.int64) // x.shape[-1] * context.num_replicas_in_sync, tf.float32)

    def sums(first: tf.Tensor, second: tf.Tensor) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        """This replica's, and the means over all."""
        own = [tf.reduce_sum(first, axes), tf.reduce_sum(second, axes)]
        return own, tf.unstack(context.all_reduce("sum", tf.stack(own)) / count)

    _, (mean, squares) = sums(fixed := tf.stop_gradient(x), tf.square(fixed))
    variance = tf.nn.relu(squares - tf.square(mean))
    inverse = tf.math.rsqrt(variance + epsilon)

    @tf.custom_gradient
    def normalize(x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor) -> tuple[tf.Tensor, Any]:
        unit = (x - mean) * inverse

        def gradients(dy: tf.Tensor) -> tuple[tf.Tensor, ...]:
            own, (along_unit, constant) = sums(dy * unit, dy)
            return gamma * inverse * (dy - constant - unit * along_unit), *own

        return unit * gamma + beta, gradients

    return normalize(x, tf.convert_to_tensor(gamma), tf.convert_to_tensor(beta)), mean, variance
