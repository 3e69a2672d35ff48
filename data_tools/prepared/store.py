"""The prepared set: a folder with one SQLite file of aligned faces. See docs/formats.md."""

import json
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from data_tools.errors import InputError, check_version
from data_tools.faces.detectors import DETECTORS
from data_tools.faces.face import Face
from data_tools.faces.head_pose import head_angles_of_crops
from data_tools.faces.pose import Pose
from data_tools.faces.preparation import Preparation
from data_tools.locks import has_flock

FORMAT_VERSION = 3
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
# Version 1 has none of these, and version 2 only `photos`.
LATER_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS photos (path TEXT PRIMARY KEY, stamp TEXT, digest TEXT)",
    "CREATE TABLE head_poses (id INTEGER PRIMARY KEY, roll REAL, yaw REAL, pitch REAL)",
    """CREATE TABLE set_aside (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL, file_size INTEGER NOT NULL,
        roll REAL, yaw REAL, pitch REAL, digest TEXT)""",
    "CREATE INDEX set_aside_by_digest ON set_aside (digest)",
)
ROWS_PER_BLOCK = 10_000
POINT_TYPE = "<f4"


class Index(NamedTuple):
    """One entry a face, in the order of their paths.

    `labels` point into `people`, and `yaw` is the orientation supplement's.
    """

    people: list[str]
    ids: np.ndarray
    labels: np.ndarray
    yaw: np.ndarray


class PreparedSet:
    """Random access to a finished prepared set. Use it in a `with` block, or `close` it.

    >>> with PreparedSet("prepared") as stored:
    ...     stored.index().people[:2]
    ['s1', 's2']
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        file = self.folder / DATABASE
        if not file.is_file():
            raise InputError(f"{folder}: not a prepared set (no {DATABASE}); see `prn prepare`")
        unfinished = InputError(f"{folder}: unfinished; run the same `prn prepare` again")
        # A killed writer leaves a journal, which a read-only connection cannot roll back.
        if file.with_name(f"{DATABASE}-journal").exists():
            raise unfinished
        # A connection reads one query at a time, so each thread that reads takes its own.
        self._idle: deque[sqlite3.Connection] = deque()
        self._uri, self._is_closed = _address(file, "ro"), False
        with self._connection() as db:
            meta = read_meta(db, self.folder)
        if not meta.get("finished"):
            self.close()
            raise unfinished
        self.preparation = Preparation.from_stored(meta)
        self._has_head_poses = meta["format_version"] >= 3

    def index(self) -> Index:
        people: dict[str, int] = {}
        with self._connection() as db:
            rows = db.execute("SELECT id, person, yaw FROM faces ORDER BY path")
            numbered = ((id_, people.setdefault(name, len(people)), yaw) for id_, name, yaw in rows)
            table = np.fromiter(numbered, [("id", np.int64), ("label", np.int64), ("yaw", float)])
        return Index(list(people), table["id"], table["label"], table["yaw"])

    def faces(self, ids: Iterable[int]) -> list[Face]:
        """Reads the faces in one query, as each takes file locks, which are slow on a network."""
        wanted = [int(id_) for id_ in ids]
        columns = "jpeg, five_points, landmarks, faces.roll, faces.yaw, faces.pitch"
        tables = """json_each(?) AS wanted CROSS JOIN crops ON crops.id = wanted.value
                    CROSS JOIN faces ON faces.id = wanted.value"""
        if self._has_head_poses:
            columns += ", head.roll, head.yaw, head.pitch"
            tables += " LEFT JOIN head_poses AS head ON head.id = wanted.value"
        rows = self._rows(f"SELECT {columns} FROM {tables} ORDER BY wanted.key", json.dumps(wanted))
        if len(rows) < len(wanted):
            raise InputError(
                f"{self.folder}: lacks a face that was asked for; has it just changed?"
            )
        if self._has_head_poses:
            heads = [row[6:] for row in rows]
        else:
            points, rolls = [row[1] for row in rows], [row[3] for row in rows]
            heads = _head_angles(points, rolls, self.preparation).tolist()
        faces = []
        for row, head in zip(rows, heads, strict=True):
            jpeg, five_points, landmarks, *pose = row[:6]
            is_detected = None not in pose
            faces.append(
                Face(
                    jpeg,
                    _points(five_points),
                    _points(landmarks),
                    Pose(*pose) if is_detected else None,
                    head_pose=Pose(*head) if is_detected else None,
                )
            )
        return faces

    def head_poses(self, ids: np.ndarray) -> np.ndarray:
        """N×3 degrees of roll, yaw and pitch. They are NaN for a face that was not detected."""
        with self._connection() as db:
            if self._has_head_poses:
                rows: Iterable[tuple] = db.execute("SELECT * FROM head_poses")
            else:
                rows = head_poses_from_points(db, self.preparation)
            table = np.fromiter(rows, (float, 4))
        stored_ids = table[:, 0].astype(np.int64)
        largest_id = max(stored_ids.max(initial=0), ids.max(initial=0))
        by_id = np.full((largest_id + 1, 3), np.nan)
        by_id[stored_ids] = table[:, 1:]
        return by_id[ids]

    def listing(self) -> list[tuple]:
        """Each face's id and path, in the order of `index`."""
        return self._rows("SELECT id, path FROM faces ORDER BY path")

    def digests(self) -> dict[str, str]:
        """Each photo's digest, by path. A set from the first release has none."""
        has_them = self._rows("SELECT 1 FROM sqlite_master WHERE name = 'photos'")
        return dict(self._rows("SELECT path, digest FROM photos")) if has_them else {}

    def skipped(self) -> dict[str, str]:
        """The reasons, by path."""
        return dict(self._rows("SELECT path, reason FROM skipped ORDER BY path"))

    def _rows(self, query: str, *values: object) -> list[tuple]:
        with self._connection() as db:
            return db.execute(query, values).fetchall()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._is_closed:
            raise InputError(f"{self.folder}: this prepared set has been closed")
        with database_errors(self.folder / DATABASE):
            try:
                db = self._idle.pop()
            except IndexError:
                db = sqlite3.connect(self._uri, uri=True, check_same_thread=False)
            try:
                yield db
            finally:
                self._idle.append(db)

    def close(self) -> None:
        self._is_closed = True
        while self._idle:
            self._idle.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def is_prepared(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


def stored_preparation(folder: Path) -> dict[str, str]:
    """How a set's faces were made, finished or not. It is empty if there is no set."""
    if not is_prepared(folder):
        return {}
    with open_for_writing(folder) as db:  # which rolls back what a killed writer left
        meta = read_meta(db, folder)
    return asdict(Preparation.from_stored(meta)) if meta else {}


@contextmanager
def open_for_writing(folder: Path) -> Iterator[sqlite3.Connection]:
    file = folder / DATABASE
    with database_errors(file), closing(sqlite3.connect(_address(file, "rwc"), uri=True)) as db:
        yield db


def _address(file: Path, mode: str) -> str:
    """SQLite refuses a file system without locks, unless it is told to take none."""
    return f"{file.resolve().as_uri()}?mode={mode}&nolock={int(not has_flock(file.parent))}"


def head_poses_from_points(db: sqlite3.Connection, preparation: Preparation) -> Iterator[tuple]:
    """The rows of `head_poses`, for a set from before that table."""
    rows = db.execute(
        "SELECT id, five_points, roll FROM faces CROSS JOIN crops USING (id) WHERE roll NOT NULL"
    )
    while block := rows.fetchmany(ROWS_PER_BLOCK):
        ids, points, rolls = zip(*block, strict=True)
        yield from zip(ids, *_head_angles(points, rolls, preparation).T.tolist(), strict=True)


def _head_angles(
    five_points: Sequence[bytes], rolls: Sequence[float | None], preparation: Preparation
) -> np.ndarray:
    points = _points(b"".join(five_points)).reshape(-1, 5, 2).astype(float)
    head = DETECTORS[preparation.detector].head
    return head_angles_of_crops(points, np.array(rolls, float), head)


def read_meta(db: sqlite3.Connection, folder: Path) -> dict:
    """Empty for a database that has no tables yet."""
    if db.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
        return {}
    (pages,) = db.execute("PRAGMA page_count").fetchone()
    (page_size,) = db.execute("PRAGMA page_size").fetchone()
    if (folder / DATABASE).stat().st_size < pages * page_size:
        raise sqlite3.DatabaseError("the file is cut short; prepare the photos into a new folder")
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
