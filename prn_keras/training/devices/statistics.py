"""Batch statistics while a stage trains: fused on one device, and over the global batch on several.

Keras's own layer takes many passes over a map, and five all-reduces a step. So a stage runs a twin
of its part, with our layer on the same weights, and saved models keep the stock layer.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from prn_keras.losses.margin import RunningStandardScore
from prn_keras.models.walking import every_layer
from prn_keras.training.devices.strategy import own_copy


def synchronize(networks: Iterable[keras.Layer], batch_norm: bool) -> None:
    """Sets which layers take their statistics over all the current strategy's replicas."""
    has_replicas = tf.distribute.get_strategy().num_replicas_in_sync > 1
    for _, layer in chain.from_iterable(map(every_layer, networks)):
        if hasattr(layer, "synchronized"):
            is_wanted = batch_norm or isinstance(layer, RunningStandardScore)
            layer.synchronized = has_replicas and is_wanted


def training_twin(layer: Any) -> Any:
    if isinstance(layer, keras.Function | keras.Sequential):
        return keras.models.clone_model(layer, clone_function=training_twin)
    is_plain = type(layer) is layers.BatchNormalization and not getattr(layer, "renorm", False)
    return _Normalization(layer) if is_plain and layer.trainable and layer.axis == -1 else layer


class _Normalization(layers.Layer):
    def __init__(self, stock: layers.BatchNormalization) -> None:
        super().__init__(name=stock.name, dtype=stock.dtype_policy)
        self.stock = stock

    def call(self, inputs: tf.Tensor, training: bool | None = None, mask: Any = None) -> tf.Tensor:
        if not training:
            return self.stock(inputs, training=False)
        stock, x = self.stock, tf.cast(inputs, tf.float32)
        gamma = stock.gamma.value if stock.scale else tf.ones(x.shape[-1])
        beta = stock.beta.value if stock.center else tf.zeros(x.shape[-1])
        if stock.synchronized:
            outputs, mean, variance = _synchronized(x, gamma, beta, stock.epsilon)
        elif len(x.shape) == 4:
            fused = tf.compat.v1.nn.fused_batch_norm
            outputs, mean, unbiased = fused(inputs, gamma, beta, epsilon=stock.epsilon)
            count = tf.cast(tf.size(inputs, tf.int64), tf.float32) / x.shape[-1]
            variance = unbiased * (1 - 1 / count)
        else:
            mean, variance = tf.nn.moments(x, list(range(len(x.shape) - 1)))
            outputs = tf.nn.batch_normalization(x, mean, variance, beta, gamma, stock.epsilon)
        for moving, now in ((stock.moving_mean, mean), (stock.moving_variance, variance)):
            own = own_copy(moving.value)  # assigning to all copies would take an all-reduce
            own.assign(stock.momentum * own + (1 - stock.momentum) * now)
        return tf.cast(outputs, inputs.dtype)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape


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
