"""The `tf.distribute` strategy, and what has to cross between its replicas."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_tools.errors import InputError
from prn_keras.training.devices.cluster import Cluster

NVIDIA_SIGNS = ("/dev/nvidiactl", "/proc/driver/nvidia", "/usr/lib/wsl/lib/libcuda.so")


@cache  # a second mirrored strategy in one process can crash it
def strategy_for(devices: int | None, cluster: Cluster) -> tf.distribute.Strategy:
    """Every GPU by default. On a machine without one, `devices` makes logical CPU devices."""
    gpus = tf.config.list_physical_devices("GPU")
    devices = max(len(gpus), 1) if devices is None else devices
    if devices < 1 or (len(gpus) < devices > 1 and (gpus or cluster.workers > 1)):
        raise InputError(f"--devices is {devices}, and this machine has {len(gpus)} GPUs")
    with suppress(RuntimeError):  # a program that has used TensorFlow already keeps its own choice
        tf.config.set_visible_devices(gpus[:devices], "GPU")
    try:
        if cluster.workers > 1:
            options = tf.distribute.experimental
            ways = options.CommunicationImplementation
            return tf.distribute.MultiWorkerMirroredStrategy(
                communication_options=options.CommunicationOptions(
                    implementation=ways.NCCL if gpus else ways.RING
                )
            )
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


def about_devices(strategy: tf.distribute.Strategy, cluster: Cluster, precision: str) -> list[str]:
    """CUDA's own warnings are hidden, so a broken install has to show here."""
    gpus, replicas = tf.config.get_visible_devices("GPU"), strategy.num_replicas_in_sync
    names = Counter(
        tf.config.experimental.get_device_details(gpu).get("device_name", "GPU") for gpu in gpus
    )
    devices = ", ".join(f"{count} × {name}" for name, count in names.items()) or "the CPU"
    shared = f", as {replicas} replicas" if replicas > 1 else ""
    shared += f" on {cluster.workers} machines" if cluster.workers > 1 else ""
    lines = [f"Training on {devices}{shared}, in {precision}"]
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not (gpus or is_hidden) and any(map(os.path.exists, NVIDIA_SIGNS)):
        lines.append(
            "Warning: this machine has an NVIDIA card that TensorFlow cannot use. "
            "Install the gpu extra, or set TF_CPP_MIN_LOG_LEVEL=0 to see why"
        )
    return lines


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


def own_copy(variable: tf.Variable) -> tf.Variable:
    """This replica's, of a mirrored variable."""
    context = tf.distribute.get_replica_context()
    copies = context.strategy.experimental_local_results(variable)
    return copies[tf.get_static_value(context.replica_id_in_sync_group) % len(copies)]


def from_all_replicas(values: tf.Tensor) -> tf.Tensor:
    """The global batch's rows, so that triplets form across replicas."""
    context = tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        return values
    return context.all_gather(tf.identity(values), axis=0)


@contextmanager
def tensorflow_errors(out: Path, cluster: Cluster) -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        cause = error.message.strip().splitlines()[0]
        if str(out) in cause or isinstance(error, tf.errors.ResourceExhaustedError):
            raise InputError(f"{out}: out of memory, or could not write: {cause}") from error
        if cluster.workers == 1:
            raise
        lost = f"lost contact with a worker ({type(error).__name__})"
        raise InputError(f"{lost}; start them all again to resume") from error
