"""Photo files to aligned faces, on every core. Preparing and scoring both go through here."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import cv2
import loky

from data_tools.faces import Face, Preparation
from data_tools.finding import Finder, Skip
from data_tools.mesh import mesh_model_file
from data_tools.photos import Photo

PHOTOS_PER_TASK = 32
# One thread a worker, and the GPUs left to the networks that need them.
WORKER_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
}


def finder_for(
    preparation: Preparation,
    mesh_model: Path | None,
    central_crop: float | None = None,
    thorough: bool = False,
) -> Finder:
    mesh_file = mesh_model_file(mesh_model) if preparation.landmarks == "mesh" else None
    return Finder(preparation, mesh_file, central_crop, thorough)


def find_faces(
    photos: Iterable[Photo],
    preparation: Preparation,
    *,
    mesh_model: Path | None = None,
    central_crop: float | None = None,
    thorough: bool = False,
    workers: int | None = None,
) -> Iterator[tuple[Photo, Face | Skip]]:
    """Each photo, in order, with its main face or the reason that it has none. See `Finder`."""
    finder = finder_for(preparation, mesh_model, central_crop, thorough)
    return _run(finder, iter(photos), workers or loky.cpu_count())


def _run(
    finder: Finder, photos: Iterator[Photo], workers: int
) -> Iterator[tuple[Photo, Face | Skip]]:
    tasks = iter(lambda: list(islice(photos, PHOTOS_PER_TASK)), [])
    first_tasks = list(islice(tasks, workers))
    if len(first_tasks) <= 1:  # a lone worker would only add its start-up time
        for task in chain(first_tasks, tasks):
            yield from zip(task, finder.main_faces(task), strict=True)
        return

    pool = loky.ProcessPoolExecutor(
        len(first_tasks), initializer=_start_worker, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
    )
    try:
        # Only a few tasks run ahead of the caller, which keeps memory flat.
        ahead = chain(first_tasks, islice(tasks, 2 * workers))
        running = deque((task, pool.submit(finder.main_faces, task)) for task in ahead)
        while running:
            done, future = running.popleft()
            results = future.result()
            running.extend(
                (task, pool.submit(finder.main_faces, task)) for task in islice(tasks, 1)
            )
            yield from zip(done, results, strict=True)
    except loky.BrokenProcessPool as error:
        raise ChildProcessError("a worker was killed, perhaps for memory; use fewer") from error
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    cv2.setNumThreads(1)

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
