"""What the measurements share."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from data_tools import PreparedSet
from data_tools.faces.face import face_inputs

PRN = (sys.executable, "-m", "prn_keras")


def median_seconds(calls: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The calls take turns in random order, so that a slow spell, or threads that one of them
    leaves spinning, hit all alike. A first round only warms up.
    """
    rng = random.Random(0)
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(1 + rounds):
        for name, call in rng.sample(list(calls.items()), len(calls)):
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[1:]) for name, each in seconds.items()}


def real_faces(prepared: Path, count: int) -> dict[str, np.ndarray]:
    with PreparedSet(prepared) as stored:
        return face_inputs(stored.faces(np.random.default_rng(0).choice(stored.index().ids, count)))


def peak_gigabytes(process: subprocess.Popen) -> float:
    """So far, or 0 once it has ended. `wait4` would count this process's memory as the child's."""
    for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
        if line.startswith("VmHWM"):
            return int(line.split()[1]) * 1024 / 1e9
    return 0.0


def run_watched(command: Sequence[Any]) -> tuple[float, float, str]:
    """Its seconds, the peak megabytes of it and its workers together, and its output."""
    start, peak = time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        with subprocess.Popen(list(map(str, command)), stdout=output, stderr=messages) as process:
            while process.poll() is None:
                peak = max(peak, _megabytes(process.pid))
                time.sleep(0.02)
        seconds = time.perf_counter() - start
        output.seek(0)
        messages.seek(0)
        if process.returncode:
            sys.exit(messages.read())
        return seconds, peak, output.read()


def _megabytes(pid: int | str) -> float:
    try:
        own = (
            int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
        )
        children = (
            task.read_text().split() for task in Path(f"/proc/{pid}/task").glob("*/children")
        )
        return own + sum(map(_megabytes, chain.from_iterable(children)))
    except OSError:  # it has just ended
        return 0.0
