"""The `tf.distribute` strategy, and what has to cross between its replicas."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain

import keras
import numpy as np
import tensorflow as tf

from data_tools.errors import InputError
from prn_keras.losses.margin import RunningStandardScore
from prn_keras.models.walking import every_layer
from prn_keras.training.devices.cluster import Cluster


@cache  # a second mirrored strategy in one process can crash it
def strategy_for(devices: int | None, cluster: Cluster) -> tf.distribute.Strategy:
    """Every GPU by default. On a machine without one, `devices` makes logical CPU devices."""
    gpus = tf.config.list_physical_devices("GPU")
    devices = max(len(gpus), 1) if devices is None else devices
    if devices < 1 or (len(gpus) < devices > 1 and (gpus or cluster.workers > 1)):
        raise InputError(f"--devices is {devices}, and this machine has {len(gpus)} GPUs")
    try:
        if cluster.workers > 1:
            tf.config.set_visible_devices(gpus[:devices], "GPU")
            return tf.distribute.MultiWorkerMirroredStrategy()
        if devices == 1:
            return tf.distribute.get_strategy()
        if not gpus:
            tf.config.set_logical_device_configuration(
                tf.config.list_physical_devices("CPU")[0],
                [tf.config.LogicalDeviceConfiguration()] * devices,
            )
    except RuntimeError as error:
        raise InputError("the devices must be set up before TensorFlow is used") from error
    return tf.distribute.MirroredStrategy(
        [f"{'GPU' if gpus else 'CPU'}:{i}" for i in range(devices)]
    )


def to_replicas(strategy: tf.distribute.Strategy, batch: dict[str, np.ndarray]) -> dict:
    """Split this worker's share of a batch among its devices."""
    if strategy.num_replicas_in_sync == 1:
        return batch
    local = len(strategy.extended.worker_devices)

    def split(values: np.ndarray) -> tf.Tensor:
        pieces = np.split(values, local)
        return strategy.experimental_distribute_values_from_function(
            lambda context: tf.constant(pieces[context.replica_id_in_sync_group % local])
        )

    return {name: split(values) for name, values in batch.items()}


def chiefs_number(strategy: tf.distribute.Strategy, cluster: Cluster, number: int) -> int:
    """Waits for every worker, and tells each the chief's `number`."""
    if cluster.workers == 1:
        return number
    offered = tf.constant(number * cluster.is_chief, tf.int64)
    total = tf.function(
        lambda x: strategy.reduce("sum", strategy.run(tf.identity, (x,)), axis=None),
        autograph=False,
    )
    return int(total(offered)) // len(strategy.extended.worker_devices)


def from_all_replicas(values: tf.Tensor) -> tf.Tensor:
    """The global batch's rows, so that triplets form across replicas."""
    context = tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        return values
    return context.all_gather(tf.identity(values), axis=0)


@contextmanager
def synchronized_statistics(
    networks: Iterable[keras.Layer], replicas: int, batch_norm: bool
) -> Iterator[None]:
    """Take batch statistics over the global batch. It is undone, since other backends refuse it."""
    layers = [
        layer
        for _, layer in chain.from_iterable(map(every_layer, networks))
        if hasattr(layer, "synchronized")
        and (batch_norm or isinstance(layer, RunningStandardScore))
    ]
    for layer in layers:
        layer.synchronized = replicas > 1
    try:
        yield
    finally:
        for layer in layers:
            layer.synchronized = False


@contextmanager
def tensorflow_errors(cluster: Cluster) -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        cause = error.message.strip().splitlines()[0]
        raise InputError(f"out of memory or disk: {cause}") from error
    except tf.errors.OpError as error:
        if cluster.workers == 1:
            raise
        lost = f"lost contact with a worker ({type(error).__name__})"
        raise InputError(f"{lost}; start them all again to resume") from error
