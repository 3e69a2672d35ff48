"""The prepared set: a folder with one SQLite file of aligned faces. See docs/formats.md."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from data_tools.errors import InputError, check_version, first_of
from data_tools.faces.face import Face
from data_tools.faces.pose import Pose
from data_tools.faces.preparation import Preparation

FORMAT_VERSION = 1
DATABASE = "faces.sqlite"

# The index is apart from the crops: with them inline, reading it is many times slower.
SCHEMA = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE faces (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, person TEXT NOT NULL,
        file_size INTEGER NOT NULL, roll REAL, yaw REAL, pitch REAL)""",
    """CREATE TABLE crops (
        id INTEGER PRIMARY KEY REFERENCES faces,
        five_points BLOB NOT NULL, landmarks BLOB NOT NULL, jpeg BLOB NOT NULL)""",
    "CREATE TABLE skipped (path TEXT PRIMARY KEY, file_size INTEGER, reason TEXT NOT NULL)",
)
POINT_TYPE = "<f4"


class Index(NamedTuple):
    """One entry a face, in the order of their paths. `labels` point into `people`."""

    people: list[str]
    ids: np.ndarray
    labels: np.ndarray
    yaw: np.ndarray


class PreparedSet:
    """Random access to a finished prepared set. Use it in a `with` block, or `close` it."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder, self._lock = Path(folder), threading.Lock()
        file = self.folder / DATABASE
        if not file.is_file():
            raise InputError(f"{folder}: not a prepared set (no {DATABASE}); see `prn prepare`")
        unfinished = InputError(f"{folder}: unfinished; run the same `prn prepare` again")
        # A killed writer leaves a journal, which a read-only connection cannot roll back.
        if file.with_name(f"{DATABASE}-journal").exists():
            raise unfinished
        with database_errors(file):
            uri = f"{file.resolve().as_uri()}?mode=ro"
            self._db = sqlite3.connect(uri, uri=True, check_same_thread=False)
            meta = read_meta(self._db, folder)
        if not meta.get("finished"):
            self.close()
            raise unfinished
        self.preparation = Preparation.from_stored(meta)

    def index(self) -> Index:
        people: dict[str, int] = {}
        with database_errors(self.folder / DATABASE):
            rows = self._db.execute("SELECT id, person, yaw FROM faces ORDER BY path")
            numbered = ((id_, people.setdefault(name, len(people)), yaw) for id_, name, yaw in rows)
            table = np.fromiter(numbered, [("id", np.int64), ("label", np.int64), ("yaw", float)])
        return Index(list(people), table["id"], table["label"], table["yaw"])

    def faces(self, ids: Iterable[int]) -> list[Face]:
        query = """SELECT jpeg, five_points, landmarks, roll, yaw, pitch
                   FROM crops JOIN faces USING (id) WHERE id = ?"""
        with self._lock, database_errors(self.folder / DATABASE):
            rows = [self._db.execute(query, (int(id_),)).fetchone() for id_ in ids]
        return [
            Face(jpeg, _points(five), _points(landmarks), None if None in pose else Pose(*pose))
            for jpeg, five, landmarks, *pose in rows
        ]

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class SetWriter:
    """Adds to a new or existing set. What is not yet committed vanishes whole if we are killed."""

    def __init__(self, db: sqlite3.Connection, folder: Path, preparation: Preparation) -> None:
        self._db, self._folder = db, folder
        if not (meta := read_meta(db, folder)):
            meta = {"format_version": FORMAT_VERSION, **asdict(preparation)}
            db.execute("BEGIN")
            for statement in SCHEMA:
                db.execute(statement)
            for key, value in (meta | {"size": preparation.size, "finished": False}).items():
                self._set_meta(key, value)
            db.commit()
        self.preparation = Preparation.from_stored(meta)
        if self.preparation != preparation:
            raise InputError(
                f"{folder}: was prepared with {self.preparation}; use those, or a new folder"
            )
        self.excluded: set[str] = set(meta.get("excluded", []))

    def exclude(self, people: set[str]) -> None:
        """The set remembers them, so that a later run cannot add them by mistake."""
        stored = {name for (name,) in self._db.execute("SELECT DISTINCT person FROM faces")}
        if inside := sorted(stored & people):
            raise InputError(
                f"{self._folder}: already holds {first_of(inside)}, whom --exclude lists; "
                "prepare into a new folder"
            )
        self.excluded |= people
        self._set_meta("excluded", sorted(self.excluded))

    def face_file_size(self, path: str) -> int | None:
        """The size that the photo had when its face was stored; None if none is stored."""
        row = self._db.execute("SELECT file_size FROM faces WHERE path = ?", (path,)).fetchone()
        return row[0] if row else None

    def was_skipped(self, path: str, file_size: int) -> bool:
        query = "SELECT 1 FROM skipped WHERE path = ? AND file_size = ?"
        return self._db.execute(query, (path, file_size)).fetchone() is not None

    def add_face(self, path: str, person: str, file_size: int, face: Face) -> None:
        index_row = (path, person, file_size, *(face.pose or [None] * 3))
        id_ = self._db.execute("INSERT INTO faces VALUES (NULL,?,?,?,?,?,?)", index_row).lastrowid
        points = (p.astype(POINT_TYPE).tobytes() for p in (face.five_points, face.landmarks))
        self._db.execute("INSERT INTO crops VALUES (?,?,?,?)", (id_, *points, face.jpeg))
        self.forget_skipped([path])

    def add_skipped(self, path: str, file_size: int | None, reason: str) -> None:
        """Without a `file_size`, the photo is tried again on the next run."""
        self._db.execute("REPLACE INTO skipped VALUES (?,?,?)", (path, file_size, reason))

    def forget_skipped(self, paths: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM skipped WHERE path = ?", ((path,) for path in paths))

    def commit(self, *, finished: bool) -> None:
        self._set_meta("finished", finished)
        self._db.commit()

    def people_and_faces(self) -> tuple[int, int]:
        return self._db.execute("SELECT COUNT(DISTINCT person), COUNT(*) FROM faces").fetchone()

    def undetected(self) -> int:
        return self._db.execute("SELECT COUNT(*) FROM faces WHERE yaw IS NULL").fetchone()[0]

    def skipped(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT path, reason FROM skipped ORDER BY path"))

    def _set_meta(self, key: str, value: object) -> None:
        self._db.execute("REPLACE INTO meta VALUES (?,?)", (key, json.dumps(value)))


def read_meta(db: sqlite3.Connection, folder: str | PathLike[str]) -> dict:
    """Empty for a database that has no tables yet."""
    if db.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
        return {}
    meta = {key: json.loads(value) for key, value in db.execute("SELECT key, value FROM meta")}
    check_version(folder, meta.get("format_version"), FORMAT_VERSION)
    return meta


@contextmanager
def database_errors(file: Path) -> Iterator[None]:
    """Name the file when it is damaged or locked, or the disk is full."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise InputError(f"{file}: {error}") from error


def _points(blob: bytes) -> np.ndarray:
    return np.frombuffer(blob, POINT_TYPE).reshape(-1, 2)
