"""The `tf.distribute` strategy, and what has to cross between its replicas."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.distribute.cross_device_utils import CollectiveReplicaLauncher

from data_tools.errors import InputError
from data_tools.lookahead import run_ahead
from prn_keras.training.devices.cluster import Cluster
from prn_keras.training.devices.peers import cluster_resolver, own_gpus

NVIDIA_SIGNS = ("/dev/nvidiactl", "/proc/driver/nvidia", "/usr/lib/wsl/lib/libcuda.so")
AMPERE = (8, 0)  # NVIDIA's first generation with bfloat16
CPU_INFO, BFLOAT16_FLAGS = Path("/proc/cpuinfo"), {"avx512_bf16", "amx_bf16"}


@cache  # a second mirrored strategy in one process can crash it
def strategy_for(devices: int | None, cluster: Cluster) -> tf.distribute.Strategy:
    """Every GPU by default. On a machine without one, `devices` makes logical CPU devices."""
    gpus = own_gpus(tf.config.list_physical_devices("GPU"), cluster)
    devices = max(len(gpus), 1) if devices is None else devices
    if devices < 1 or (len(gpus) < devices > 1 and (gpus or cluster.workers > 1)):
        raise InputError(f"--devices is {devices}, and this machine has {len(gpus)} GPUs")
    with suppress(RuntimeError):  # a program that has used TensorFlow already keeps its own choice
        tf.config.set_visible_devices(gpus[:devices], "GPU")
    try:
        if cluster.workers > 1:
            return _across_workers(cluster, len(gpus[:devices]))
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


def _across_workers(cluster: Cluster, gpus: int) -> tf.distribute.Strategy:
    options = tf.distribute.experimental
    ways = options.CommunicationImplementation
    strategy = tf.distribute.MultiWorkerMirroredStrategy(
        cluster_resolver(cluster, gpus),
        options.CommunicationOptions(implementation=ways.NCCL if gpus else ways.RING),
    )
    if threading.current_thread() is threading.main_thread():
        # TensorFlow has just taken SIGTERM for itself, unknown to Python, and would ignore it.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
    return strategy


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


def has_bfloat16() -> bool:
    """Whether this worker's devices compute in it, and don't merely emulate it."""
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        return all(each.get("compute_capability", (0, 0)) >= AMPERE for each in details)
    return CPU_INFO.exists() and not BFLOAT16_FLAGS.isdisjoint(CPU_INFO.read_text().split())


def to_replicas(strategy: tf.distribute.Strategy, batch: dict[str, Any]) -> dict[str, Any]:
    """Splits this worker's share of a batch, and copies the pieces to its devices, once."""
    if not isinstance(batch["labels"], np.ndarray):
        return batch
    if strategy.num_replicas_in_sync == 1:
        return {name: tf.identity(values) for name, values in batch.items()}
    devices = strategy.extended.worker_devices

    def split(values: np.ndarray) -> tf.Tensor:
        def piece(context: tf.distribute.experimental.ValueContext) -> tf.Tensor:
            local = context.replica_id_in_sync_group % len(devices)
            with tf.device(devices[local]):
                return tf.identity(np.split(values, len(devices))[local])

        return strategy.experimental_distribute_values_from_function(piece)

    return {name: split(values) for name, values in batch.items()}


def on_devices_ahead(
    strategy: tf.distribute.Strategy, batches: Generator[dict[str, Any], None, None]
) -> Generator[dict[str, Any], None, None]:
    """The batches, each copied to the devices while those work on the one before it."""
    with closing(batches), ThreadPoolExecutor(1) as thread:
        for _, placed in run_ahead(thread, partial(to_replicas, strategy), batches, 1):
            yield placed


def sum_over_workers(
    strategy: tf.distribute.Strategy, cluster: Cluster, *numbers: int
) -> list[int]:
    """Waits for every worker, and tells each the sums of all their `numbers`."""
    if cluster.workers == 1:
        return list(map(int, numbers))
    totals = _summing(strategy)(tf.constant(list(map(int, numbers)), tf.int64))
    return (totals.numpy() // len(strategy.extended.worker_devices)).tolist()


def chiefs_number(strategy: tf.distribute.Strategy, cluster: Cluster, number: int) -> int:
    """Waits for every worker, and tells each the chief's `number`."""
    return sum_over_workers(strategy, cluster, number * cluster.is_chief)[0]


@cache
def _summing(strategy: tf.distribute.Strategy) -> Callable[[tf.Tensor], tf.Tensor]:
    return tf.function(
        lambda x: strategy.reduce("sum", strategy.run(tf.identity, (x,)), axis=None),
        autograph=False,
    )


@contextmanager
def fixed_collective_keys() -> Iterator[None]:
    """For tracing a function whose all-reduces keep their shapes, on all workers at once.

    By default, TensorFlow makes a new key for each all-reduce of each call, in Python, and never
    frees its record. That delays every step, and a long run fills the host's memory.
    There is no public switch.
    """
    before = CollectiveReplicaLauncher._prefer_unique_instance_key
    CollectiveReplicaLauncher._prefer_unique_instance_key = False
    try:
        yield
    finally:
        CollectiveReplicaLauncher._prefer_unique_instance_key = before


def own_copy(variable: tf.Variable) -> tf.Variable:
    """This replica's, of a mirrored variable."""
    context = tf.distribute.get_replica_context()
    copies = context.strategy.experimental_local_results(variable)
    return copies[tf.get_static_value(context.replica_id_in_sync_group) % len(copies)]


def from_all_replicas(values: tf.Tensor) -> tf.Tensor:
    """Every replica's `values`, of one shape, joined along the first axis in the replicas' order.

    Each replica fills its own slot, and the slots are summed. TensorFlow's own gathers go in the
    order of its ring, which follows the GPUs' links and the tasks' names: use none of them.
    """
    context = tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        return values
    values = tf.convert_to_tensor(values)
    own = values if values.dtype.is_floating else tf.cast(values, tf.float64)  # exact, on GPUs too
    slots = [tf.zeros_like(own)] * context.num_replicas_in_sync
    slots[tf.get_static_value(context.replica_id_in_sync_group)] = own
    return tf.cast(context.all_reduce("sum", tf.concat(slots, axis=0)), values.dtype)
