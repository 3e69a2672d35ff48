"""Training batches, from the prepared set to augmented float32 arrays."""

import itertools
import os
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import prn_keras
from data_tools import PreparedSet
from prn_keras.training.data.batches import Batches, prefetched
from speed.timing import median_seconds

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
    with PreparedSet(prepared) as stored:
        for name, config in recipes.items():
            read, faces = reader(Batches(stored, config)), STEPS * config.batch_size
            calls = {str(n): partial(_on_cores, cores[:n], read) for n in (1, len(cores))}
            rates = (f"{faces / s:,.0f} on {n}" for n, s in median_seconds(calls, 5).items())
            yield f"{name}: faces/s by cores: {', '.join(rates)}"


def reader(batches: Batches) -> Callable[[], object]:
    """Each call reads the next `STEPS` batches, as training would."""
    load, starts = partial(batches.training, "backbone"), itertools.count(0, STEPS)
    return lambda: deque(prefetched(load, range(first := next(starts), first + STEPS)), maxlen=0)


def _on_cores(cores: list[int], call: Callable[[], object]) -> None:
    for thread in os.listdir("/proc/self/task"):  # OpenCV's too
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)
    call()
