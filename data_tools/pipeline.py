"""Photo files to aligned faces, on every core. Preparing and scoring both go through here."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import loky
import numpy as np

from data_tools.environment import muted_stderr
from data_tools.faces import Face, Preparation, aligned_face, central_face
from data_tools.images import UnreadablePhoto, read_photo
from data_tools.landmarks import fitted_landmarks
from data_tools.mesh import FaceMesh, mesh_model_file
from data_tools.sources import Photo

if TYPE_CHECKING:
    from data_tools.detection import Detector

PHOTOS_PER_TASK = 32
PIXELS_IN_MEMORY = 20_000_000
NO_FACE = "no face found"
# One thread a worker, and the GPUs left to the networks that need them.
WORKER_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
}


@dataclass(frozen=True)
class Skip:
    reason: str


@dataclass(frozen=True)
class _Job:
    preparation: Preparation
    mesh_file: Path | None
    central_crop: float | None


def find_faces(
    photos: Iterable[Photo],
    preparation: Preparation,
    *,
    mesh_model: Path | None = None,
    central_crop: float | None = None,
    workers: int | None = None,
) -> Iterator[tuple[Photo, Face | Skip]]:
    """Each photo, in order, with its main face or the reason that it has none.

    With `central_crop`, a photo with no face gives a crop of that share of its shorter side.
    """
    mesh_file = mesh_model_file(mesh_model) if preparation.landmarks == "mesh" else None
    job = _Job(preparation, mesh_file, central_crop)
    return _run(job, iter(photos), workers or loky.cpu_count())


def _run(job: _Job, photos: Iterator[Photo], workers: int) -> Iterator[tuple[Photo, Face | Skip]]:
    tasks = iter(lambda: list(islice(photos, PHOTOS_PER_TASK)), [])
    first_tasks = list(islice(tasks, workers))
    if len(first_tasks) <= 1:  # a lone worker would only add its start-up time
        for task in chain(first_tasks, tasks):
            yield from _do_task(job, task)
        return

    pool = loky.ProcessPoolExecutor(
        len(first_tasks), initializer=_start_worker, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
    )
    try:
        # Only a few tasks run ahead of the caller, which keeps memory flat.
        ahead = chain(first_tasks, islice(tasks, 2 * workers))
        running = deque(pool.submit(_do_task, job, task) for task in ahead)
        while running:
            results = running.popleft().result()
            running.extend(pool.submit(_do_task, job, task) for task in islice(tasks, 1))
            yield from results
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


def _do_task(job: _Job, task: list[Photo]) -> list[tuple[Photo, Face | Skip]]:
    results: dict[Photo, Face | Skip] = {}
    in_memory: dict[Photo, np.ndarray] = {}
    for photo in task:
        try:
            in_memory[photo] = read_photo(photo.file)
        except UnreadablePhoto as error:
            results[photo] = Skip(error.reason)
        pixels = sum(image.size // 3 for image in in_memory.values())
        if in_memory and (pixels > PIXELS_IN_MEMORY or photo is task[-1]):
            results.update(zip(in_memory, _faces_in(job, list(in_memory.values())), strict=True))
            in_memory.clear()
    return [(photo, results[photo]) for photo in task]


def _faces_in(job: _Job, images: list[np.ndarray]) -> Iterator[Face | Skip]:
    for image, found in zip(images, _detector().detect(images), strict=True):
        if found is not None:
            landmarks = (
                _mesh(job.mesh_file).landmarks(image, found.box, found.points)
                if job.mesh_file
                else fitted_landmarks(found.points)
            )
            yield aligned_face(image, found.points, landmarks, job.preparation)
        elif job.central_crop:
            yield central_face(image, job.central_crop, job.preparation)
        else:
            yield Skip(NO_FACE)


@cache
def _detector() -> "Detector":
    with muted_stderr():  # TensorFlow loads only in a process that detects
        from data_tools.detection import Detector

    return Detector()


_mesh = cache(FaceMesh)
