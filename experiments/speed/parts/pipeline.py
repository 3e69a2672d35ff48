"""Training batches, from the prepared set to augmented arrays."""

import os
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import islice

from timing import median_seconds

import prn_keras
from data_tools import PreparedSet
from prn_keras.training.data.batches import Batch, Batches

STEPS = 60
ONLY_LOW_RESOLUTION = {"jitter": 0, "random_background": 0, "recolour": 0, "low_resolution": 1}


def measure(args: Namespace) -> Iterator[str]:
    prepared = args.data
    recipes = {
        "paper (mirroring)": prn_keras.load_config("paper"),
        "low resolution for every face": prn_keras.load_config("cpu", None, ONLY_LOW_RESOLUTION),
        "cpu (every augmentation)": prn_keras.load_config("cpu"),
    }
    cores = sorted(os.sched_getaffinity(0))
    for name, config in recipes.items():
        with PreparedSet(prepared) as stored, ExitStack() as stack:
            calls = {}
            for used in (cores[:1], cores):  # a stream counts its cores at its first batch
                stream = Batches(stored, config.recipe).ahead("backbone", range(10**9))
                calls[str(used)] = partial(
                    _on_cores, used, reader(stack.enter_context(closing(stream)))
                )
            rates = [
                STEPS * config.recipe.batch_size / s for s in median_seconds(calls, 5).values()
            ]
        yield (
            f"{name}: {rates[0]:,.0f} faces/s on one core and {rates[-1]:,.0f} on {len(cores)}, "
            f"{rates[-1] / rates[0]:.2f}×"
        )


def reader(stream: Iterator[Batch]) -> Callable[[], object]:
    """Each call reads the next `STEPS` batches, as training would."""
    return lambda: deque(islice(stream, STEPS), maxlen=0)


def _on_cores(cores: list[int], call: Callable[[], object]) -> None:
    for thread in os.listdir("/proc/self/task"):  # OpenCV's too
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)
    call()
