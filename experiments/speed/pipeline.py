"""Training batches, from the prepared set to augmented float32 arrays."""

import os
import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import prn_keras
from data_tools import PreparedSet
from prn_keras.training.batches import Batches, prefetched

STEPS = 200
ONLY_LOW_RESOLUTION = {"jitter": 0, "random_background": 0, "recolour": 0, "low_resolution": 1}


def measure(prepared: Path) -> Iterator[str]:
    recipes = {
        "paper (mirroring)": prn_keras.load_config("paper"),
        "low resolution for every face": prn_keras.load_config("cpu", None, ONLY_LOW_RESOLUTION),
        "cpu (every augmentation)": prn_keras.load_config("cpu"),
    }
    cores = sorted(os.sched_getaffinity(0))
    with PreparedSet(prepared) as stored:
        for name, config in recipes.items():
            batches, rates = Batches(stored, config), []
            for count in sorted({1, len(cores)}):
                os.sched_setaffinity(0, cores[:count])  # new threads inherit it
                rates.append(f"{faces_per_second(batches, config.batch_size):,.0f} on {count}")
            yield f"{name}: faces/s by cores: {', '.join(rates)}"


def faces_per_second(batches: Batches, batch_size: int) -> float:
    start = time.perf_counter()
    deque(prefetched(partial(batches.training, "backbone"), range(STEPS)), maxlen=0)
    return STEPS * batch_size / (time.perf_counter() - start)
