"""Changing a prepared set. What is not yet committed vanishes whole if we are killed."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from data_tools.errors import InputError, first_of
from data_tools.faces.face import Face
from data_tools.faces.preparation import Preparation
from data_tools.photos.photo import Photo
from data_tools.prepared.store import (
    FORMAT_VERSION,
    LATER_SCHEMA,
    POINT_TYPE,
    SCHEMA,
    head_poses_from_points,
    read_meta,
)
from data_tools.sources.people import person_key


class Known(NamedTuple):
    """What the set remembers of the photo at a path. The first release kept only its size."""

    has_face: bool
    size: int | None
    stamp: str | None
    digest: str | None


class SetWriter:
    """A face that is set aside leaves the table `faces`, and so every reader. Its crop stays."""

    def __init__(self, db: sqlite3.Connection, folder: Path, preparation: Preparation) -> None:
        self._db, self._folder = db, folder
        meta = read_meta(db, folder)
        (fault,) = db.execute("PRAGMA quick_check(1)").fetchone()
        if fault != "ok":
            raise sqlite3.DatabaseError(f"damaged ({fault.splitlines()[-1]})")
        if not meta:
            meta = self._create(preparation)
        self.preparation = Preparation.from_stored(meta)
        if self.preparation != preparation:
            raise InputError(
                f"{folder}: was prepared with {self.preparation}; use those, or a new folder"
            )
        self._excluded = {person_key(name): name for name in meta.get("excluded", [])}
        self._key_of = cache(person_key)
        db.execute("BEGIN")  # so that a run that is refused leaves the set as it was
        if meta["format_version"] < FORMAT_VERSION:
            self._upgrade()

    def _create(self, preparation: Preparation) -> dict:
        meta = {"format_version": FORMAT_VERSION, **asdict(preparation), "size": preparation.size}
        self._db.execute("BEGIN")
        for statement in SCHEMA + LATER_SCHEMA:
            self._db.execute(statement)
        for key, value in meta.items():
            self._set_meta(key, value)
        self.commit(finished=False)
        return meta

    def _upgrade(self) -> None:
        for statement in LATER_SCHEMA:
            self._db.execute(statement)
        rows = head_poses_from_points(self._db, self.preparation)
        self._db.executemany("INSERT INTO head_poses VALUES (?,?,?,?)", rows)
        self._db.execute("UPDATE skipped SET file_size = NULL")  # smaller faces are found now
        for key, value in asdict(self.preparation).items():
            self._set_meta(key, value)
        self._set_meta("format_version", FORMAT_VERSION)

    def exclude(self, people: set[str], may_remove: bool) -> None:
        """The set remembers them, so that a later run cannot add them by mistake."""
        listed = {person_key(name): name for name in sorted(people)}
        stored = self._db.execute("SELECT DISTINCT person FROM faces") if listed else []
        inside = sorted(name for (name,) in stored if person_key(name) in listed)
        if inside and not may_remove:
            raise InputError(
                f"{self._folder}: already holds {first_of(inside)}, whom --exclude lists; "
                "add --sync to remove them"
            )
        self._excluded |= listed
        self._set_meta("excluded", sorted(self._excluded.values()))

    def is_excluded(self, person: str) -> bool:
        """However their folder's name is spelt now."""
        return self._key_of(person) in self._excluded

    def known(self, path: str) -> Known | None:
        query = """SELECT has_face, file_size, stamp, digest FROM (
                       SELECT 1 AS has_face, path, file_size FROM faces WHERE path = :path UNION ALL
                       SELECT 0, path, file_size FROM skipped WHERE path = :path
                   ) LEFT JOIN photos USING (path)"""
        row = self._db.execute(query, {"path": path}).fetchone()
        return row and Known(*row)

    def remember(self, path: str, stamp: str, digest: str) -> None:
        self._db.execute("REPLACE INTO photos VALUES (?,?,?)", (path, stamp, digest))

    def list_paths(self, paths: Iterable[str]) -> None:
        """Stores the paths of the source's photos, which are too many to keep in memory."""
        self._db.execute("CREATE TEMP TABLE listed (path TEXT PRIMARY KEY) WITHOUT ROWID")
        self._db.executemany("REPLACE INTO listed VALUES (?)", ((path,) for path in paths))

    def is_listed(self, path: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM listed WHERE path = ?", (path,)).fetchone())

    def unlisted(self) -> dict[str, Known]:
        """What the set holds beside the listed paths."""
        query = (
            "SELECT path FROM faces UNION SELECT path FROM skipped EXCEPT SELECT path FROM listed"
        )
        paths = [path for (path,) in self._db.execute(query)]
        return {path: known for path in paths if (known := self.known(path))}

    def add_face(self, path: str, person: str, file_size: int, face: Face) -> None:
        five_points = face.five_points.astype(POINT_TYPE).tobytes()
        landmarks = face.landmarks.astype(POINT_TYPE).tobytes()
        # The crop gives the id, as one that is set aside has no row in `faces`.
        crop = (five_points, landmarks, face.jpeg)
        id_ = self._db.execute("INSERT INTO crops VALUES (NULL,?,?,?)", crop).lastrowid
        pose = face.pose or (None, None, None)
        self._db.execute(
            "INSERT INTO faces VALUES (?,?,?,?,?,?,?)", (id_, path, person, file_size, *pose)
        )
        if face.head_pose:
            self._db.execute("INSERT INTO head_poses VALUES (?,?,?,?)", (id_, *face.head_pose))

    def add_skipped(self, path: str, file_size: int | None, reason: str) -> None:
        """Notes a photo that gave no face. Without a `file_size`, it is tried again next time."""
        self._db.execute("REPLACE INTO skipped VALUES (?,?,?)", (path, file_size, reason))

    def set_aside(self, path: str) -> None:
        """Forget the photo at this path, and keep its face, if it had one."""
        self._db.execute(
            """INSERT INTO set_aside SELECT id, path, file_size, roll, yaw, pitch, digest
               FROM faces LEFT JOIN photos USING (path) WHERE path = ?""",
            (path,),
        )
        for table in ("faces", "skipped", "photos"):
            self._db.execute(f"DELETE FROM {table} WHERE path = ?", (path,))

    def has_set_aside(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM set_aside").fetchone())

    def bring_back(self, photo: Photo) -> str | None:
        """If a face from the same contents was set aside, it becomes this photo's.

        Returns the path that it had.
        """
        stamp, digest = photo.stamp(), photo.digest()
        query = "SELECT id, path FROM set_aside WHERE digest = ? ORDER BY path != ? LIMIT 1"
        found = self._db.execute(query, (digest, photo.name)).fetchone()
        if not (digest and found):
            return None
        id_, old_path = found
        self._db.execute(
            """INSERT INTO faces SELECT id, ?, ?, file_size, roll, yaw, pitch
               FROM set_aside WHERE id = ?""",
            (photo.name, photo.person, id_),
        )
        self._db.execute("DELETE FROM set_aside WHERE id = ?", (id_,))
        self.remember(photo.name, stamp, digest)
        return old_path

    def paths_set_aside(self) -> tuple[list[str], list[str]]:
        """The paths of the faces whose photo is gone, and of those whose photo has changed."""
        removed, changed = [], []
        for (path,) in self._db.execute("SELECT path FROM set_aside ORDER BY path"):
            if self.is_listed(path):
                changed.append(path)
            else:
                removed.append(path)
        return removed, changed

    def drop_set_aside(self) -> None:
        self._db.execute("PRAGMA secure_delete = ON")  # or the faces stay in the file's free pages
        for table in ("crops", "head_poses"):
            self._db.execute(f"DELETE FROM {table} WHERE id IN (SELECT id FROM set_aside)")
        self._db.execute("DELETE FROM set_aside")

    def commit(self, *, finished: bool) -> None:
        self._set_meta("finished", finished)
        self._db.commit()

    def counts(self) -> tuple[int, int, int]:
        """People, faces, and the faces that were not detected."""
        query = "SELECT COUNT(DISTINCT person), COUNT(*), COUNT(*) - COUNT(yaw) FROM faces"
        return self._db.execute(query).fetchone()

    def skipped(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT path, reason FROM skipped ORDER BY path"))

    def _set_meta(self, key: str, value: object) -> None:
        self._db.execute("REPLACE INTO meta VALUES (?,?)", (key, json.dumps(value)))
