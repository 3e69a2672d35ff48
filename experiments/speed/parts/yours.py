"""A minute of model A's training on this machine's devices, with --preset and --set."""

import resource
import time
from argparse import Namespace
from collections.abc import Iterator

import tensorflow as tf
from stepping import backbone_step

import prn_keras
from prn_keras.training.devices.cluster import Cluster
from prn_keras.training.devices.strategy import about_devices, strategy_for
from prn_keras.training.starting_point import Start

SECONDS = 60


def measure(args: Namespace) -> Iterator[str]:
    config = prn_keras.load_config(args.preset, args.config, args.set)
    start = Start.of(None, args.pretrained)
    with backbone_step(args.data, config, None, start) as (step, batches, _):
        yield from about_devices(strategy_for(None, Cluster()), Cluster(), config.recipe.precision)
        ends = [time.perf_counter()]
        for batch in batches.ahead("backbone", range(10**9)):
            step(batch)
            ends.append(time.perf_counter())
            if len(ends) > 2 and ends[-1] - ends[1] > SECONDS:
                break
    seconds = (ends[-1] - ends[1]) / (len(ends) - 2)
    yield (
        f"the first step took {ends[1] - ends[0]:.0f} s; "
        f"then {config.recipe.batch_size / seconds:,.1f} faces/s"
    )
    yield (
        "peak memory: "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB on the host"
    )
    for gpu in tf.config.list_logical_devices("GPU"):
        yield (
            "peak memory: "
            f"{tf.config.experimental.get_memory_info(gpu.name)['peak'] / 1e9:.1f} GB on {gpu.name}"
        )
    hours = batches.steps("backbone") * seconds / 3600
    yield (
        f"{config.recipe.backbone.epochs:g} epochs of these "
        f"{len(batches.training_faces):,} faces: {hours:.2f} hours"
    )
