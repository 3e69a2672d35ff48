"""Photo files to aligned faces, on every core. Preparing and scoring both go through here."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import loky

from data_tools.faces.face import Face
from data_tools.faces.finder import Finder, Skip
from data_tools.lookahead import run_ahead
from data_tools.photos.photo import Photo
from data_tools.processes import worker_pool

PHOTOS_PER_TASK = 32


def find_faces(
    photos: Iterable[Photo], finder: Finder, workers: int | None = None
) -> Iterator[tuple[Photo, Face | Skip]]:
    """Each photo, in order, with its main face or the reason that it has none."""
    photos, workers = iter(photos), workers or loky.cpu_count()
    tasks = iter(lambda: list(islice(photos, PHOTOS_PER_TASK)), [])
    first_tasks = list(islice(tasks, workers))
    with worker_pool(len(first_tasks)) as pool:
        every = chain(first_tasks, tasks)
        for task, results in run_ahead(pool, finder.main_faces, every, 3 * workers):
            yield from zip(task, results, strict=True)
