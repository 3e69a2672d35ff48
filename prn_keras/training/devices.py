"""The `tf.distribute` strategy, and what has to cross between its replicas."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import keras
import tensorflow as tf

from data_tools.errors import InputError


@cache  # a second mirrored strategy in one process can crash it
def strategy_for(devices: int | None) -> tf.distribute.Strategy:
    """Every GPU by default. On a machine without one, `devices` makes logical CPU devices."""
    gpus = len(tf.config.list_physical_devices("GPU"))
    devices = max(gpus, 1) if devices is None else devices
    if devices < 1 or 0 < gpus < devices:
        raise InputError(f"--devices is {devices}, and this machine has {gpus} GPUs")
    if devices == 1:
        return tf.distribute.get_strategy()
    if not gpus:
        try:
            tf.config.set_logical_device_configuration(
                tf.config.list_physical_devices("CPU")[0],
                [tf.config.LogicalDeviceConfiguration()] * devices,
            )
        except RuntimeError as error:
            raise InputError(
                "logical CPU devices must be made before TensorFlow is used"
            ) from error
    return tf.distribute.MirroredStrategy(
        [f"{'GPU' if gpus else 'CPU'}:{i}" for i in range(devices)]
    )


def from_all_replicas(values: tf.Tensor) -> tf.Tensor:
    """The global batch's rows, so that triplets form across replicas."""
    context = tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        return values
    return context.all_gather(tf.identity(values), axis=0)


@contextmanager
def synchronized_statistics(networks: Iterable[keras.Layer], replicas: int) -> Iterator[None]:
    """Take batch statistics over the global batch. It is undone, since other backends refuse it."""
    layers = [
        layer
        for network in networks
        for layer in network._flatten_layers()
        if hasattr(layer, "synchronized")
    ]
    for layer in layers:
        layer.synchronized = replicas > 1
    try:
        yield
    finally:
        for layer in layers:
            layer.synchronized = False
