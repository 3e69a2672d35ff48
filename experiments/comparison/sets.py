"""Prepared sets made from faces that are already aligned."""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from data_tools.faces.face import Face
from data_tools.faces.preparation import Preparation
from data_tools.prepared.store import DATABASE, POINT_TYPE
from data_tools.prepared.writer import SetWriter
from data_tools.writing import written_aside


def without_people(prepared: Path, people: Sequence[str], out: Path) -> None:
    with _copy(prepared, out) as db:
        db.executemany("DELETE FROM faces WHERE person = ?", [(person,) for person in people])


def with_landmarks(prepared: Path, landmarks: dict[int, np.ndarray], out: Path) -> None:
    """`landmarks` is keyed by the faces' ids."""
    rows = [(points.astype(POINT_TYPE).tobytes(), id_) for id_, points in landmarks.items()]
    with _copy(prepared, out) as db:
        db.executemany("UPDATE crops SET landmarks = ? WHERE id = ?", rows)


def of_faces(faces: Sequence[Face], preparation: Preparation, out: Path) -> None:
    """In their order, under made-up paths."""
    with written_aside(out / DATABASE) as aside, closing(sqlite3.connect(aside)) as db:
        writer = SetWriter(db, out, preparation)
        for n, face in enumerate(faces):
            writer.add_face(f"all/{n:09d}", "all", 0, face)
        writer.commit(finished=True)


@contextmanager
def _copy(prepared: Path, out: Path) -> Iterator[sqlite3.Connection]:
    with written_aside(out / DATABASE) as aside:
        shutil.copyfile(prepared / DATABASE, aside)
        with closing(sqlite3.connect(aside)) as db, db:
            yield db
