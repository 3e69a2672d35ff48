"""Steps of the `paper` backbone on four logical devices. Run it as the only part."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from unittest import mock

import psutil
import tensorflow as tf
from stepping import backbone_step
from timing import median_seconds

import prn_keras
from prn_keras.runs.start import Start
from prn_keras.training.step import TrainStep

DEVICES, STEPS = 4, 60
BATCH = {"batch_size": 2 * DEVICES}  # oneDNN convolves a lone face very slowly
# The paper's layers with next to no arithmetic, so that a step is all overhead, as on fast GPUs.
NARROW = {"backbone.width": 1, "backbone.stem_stride": 8}


def measure(args: Namespace) -> Iterator[str]:
    yield from _first_step(args)
    yield from _collective_keys(args)


def _first_step(args: Namespace) -> Iterator[str]:
    config = prn_keras.load_config("paper", None, BATCH)
    context = tf.distribute.ReplicaContext
    counted = mock.patch.object(
        context, "all_reduce", autospec=True, side_effect=context.all_reduce
    )
    with backbone_step(args.data, config, DEVICES, Start()) as (step, batches, _), counted as calls:
        ends = [time.perf_counter()]
        for number in range(2):
            step(batches.training("backbone", number))
            ends.append(time.perf_counter())
    yield f"{calls.call_count // DEVICES} all-reduces, for 104 batch normalisations"
    yield f"the first step takes {ends[1] - ends[0]:.0f} s, and the next {ends[2] - ends[1]:.0f} s"


def _collective_keys(args: Namespace) -> Iterator[str]:
    config, steps = prn_keras.load_config("paper", None, BATCH | NARROW), {}
    fixed = TrainStep._on_all_replicas
    undecorated = fixed.__wrapped__  # type: ignore[attr-defined]
    for name, method in (("fixed keys", fixed), ("TensorFlow's new keys", undecorated)):
        with (
            mock.patch.object(TrainStep, "_on_all_replicas", method),
            backbone_step(args.data, config, DEVICES, Start()) as (step, batches, stage),
        ):
            stage.optimizer.learning_rate = 0.0
            steps[name] = partial(step, batches.training("backbone", 0))
    for name, seconds in median_seconds(steps, 21).items():
        kept = _kilobytes_kept(steps[name])
        yield f"a narrow step with {name}: {1000 * seconds:.0f} ms, and {kept:.0f} kB more memory"


def _kilobytes_kept(step: Callable) -> float:
    before = psutil.Process().memory_info().rss
    for _ in range(STEPS):
        step()
    return (psutil.Process().memory_info().rss - before) / STEPS / 1e3
