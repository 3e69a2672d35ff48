"""Photo files to aligned faces, on every core. Preparing and scoring both go through here."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import cv2
import loky

from data_tools.environment import silence_libraries
from data_tools.faces.face import Face
from data_tools.faces.finder import Finder, Skip
from data_tools.faces.photo import Photo
from data_tools.lookahead import run_ahead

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


def find_faces(
    photos: Iterable[Photo], finder: Finder, workers: int | None = None
) -> Iterator[tuple[Photo, Face | Skip]]:
    """Each photo, in order, with its main face or the reason that it has none."""
    photos, workers = iter(photos), workers or loky.cpu_count()
    tasks = iter(lambda: list(islice(photos, PHOTOS_PER_TASK)), [])
    first_tasks = list(islice(tasks, workers))
    # A lone worker would only add its start-up time, and a pool's process may start none.
    if len(first_tasks) <= 1 or multiprocessing.current_process().daemon:
        for task in chain(first_tasks, tasks):
            yield from zip(task, finder.main_faces(task), strict=True)
        return

    pool = loky.ProcessPoolExecutor(
        len(first_tasks), initializer=_start_worker, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
    )
    try:
        for task, results in run_ahead(
            pool, finder.main_faces, chain(first_tasks, tasks), 3 * workers
        ):
            yield from zip(task, results, strict=True)
    except loky.BrokenProcessPool as error:
        raise ChildProcessError("a worker was killed, perhaps for memory; use fewer") from error
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    cv2.setNumThreads(1)
    silence_libraries()

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
