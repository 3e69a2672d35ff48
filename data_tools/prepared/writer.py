"""Changing a prepared set. What is not yet committed vanishes whole if we are killed."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from data_tools.errors import InputError, first_of
from data_tools.faces.face import Face
from data_tools.faces.preparation import Preparation
from data_tools.prepared.store import FORMAT_VERSION, PHOTOS_TABLE, POINT_TYPE, SCHEMA, read_meta


class Known(NamedTuple):
    """What the set remembers of the photo at a path. The first release kept only its size."""

    has_face: bool
    size: int | None
    stamp: str | None
    digest: str | None


class SetWriter:
    def __init__(self, db: sqlite3.Connection, folder: Path, preparation: Preparation) -> None:
        self._db, self._folder = db, folder
        meta = read_meta(db, folder)
        if (fault := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(f"damaged ({fault.splitlines()[-1]})")
        db.execute("BEGIN")
        if not meta:
            meta = {"format_version": FORMAT_VERSION, **asdict(preparation)}
            for statement in SCHEMA:
                db.execute(statement)
            for key, value in (meta | {"size": preparation.size, "finished": False}).items():
                self._set_meta(key, value)
        self.preparation = Preparation.from_stored(meta)
        if self.preparation != preparation:
            raise InputError(
                f"{folder}: was prepared with {self.preparation}; use those, or a new folder"
            )
        db.execute(PHOTOS_TABLE)
        db.commit()
        self.excluded: set[str] = set(meta.get("excluded", []))

    def exclude(self, people: set[str], may_remove: bool) -> None:
        """The set remembers them, so that a later run cannot add them by mistake."""
        stored = {name for (name,) in self._db.execute("SELECT DISTINCT person FROM faces")}
        if (inside := sorted(stored & people)) and not may_remove:
            raise InputError(
                f"{self._folder}: already holds {first_of(inside)}, whom --exclude lists; "
                "add --sync to remove them"
            )
        self.excluded |= people
        self._set_meta("excluded", sorted(self.excluded))

    def known(self, path: str) -> Known | None:
        query = """SELECT has_face, file_size, stamp, digest FROM (
                       SELECT 1 AS has_face, path, file_size FROM faces WHERE path = :path UNION ALL
                       SELECT 0, path, file_size FROM skipped WHERE path = :path
                   ) LEFT JOIN photos USING (path)"""
        row = self._db.execute(query, {"path": path}).fetchone()
        return row and Known(*row)

    def remember(self, path: str, stamp: str, digest: str) -> None:
        self._db.execute("REPLACE INTO photos VALUES (?,?,?)", (path, stamp, digest))

    def unlisted(self, paths: Iterable[str]) -> dict[str, Known]:
        """What the set holds beside `paths`, which are not kept in memory."""
        self._db.execute("CREATE TEMP TABLE listed (path TEXT PRIMARY KEY) WITHOUT ROWID")
        for path in paths:
            self._db.execute("REPLACE INTO listed VALUES (?)", (path,))
        query = (
            "SELECT path FROM faces UNION SELECT path FROM skipped EXCEPT SELECT path FROM listed"
        )
        return {p: known for (p,) in self._db.execute(query).fetchall() if (known := self.known(p))}

    def add_face(self, path: str, person: str, file_size: int, face: Face) -> None:
        self.remove(path)
        index_row = (path, person, file_size, *(face.pose or [None] * 3))
        id_ = self._db.execute("INSERT INTO faces VALUES (NULL,?,?,?,?,?,?)", index_row).lastrowid
        points = (p.astype(POINT_TYPE).tobytes() for p in (face.five_points, face.landmarks))
        self._db.execute("INSERT INTO crops VALUES (?,?,?,?)", (id_, *points, face.jpeg))

    def add_skipped(self, path: str, file_size: int | None, reason: str) -> None:
        """Without a `file_size`, the photo is tried again on the next run."""
        self.remove(path)
        self._db.execute("INSERT INTO skipped VALUES (?,?,?)", (path, file_size, reason))

    def move(self, old: str, new: str, person: str) -> None:
        self.remove(new)
        self._db.execute("UPDATE faces SET path = ?, person = ? WHERE path = ?", (new, person, old))
        self._db.execute("UPDATE photos SET path = ? WHERE path = ?", (new, old))

    def remove(self, path: str) -> None:
        self._db.execute(
            "DELETE FROM crops WHERE id = (SELECT id FROM faces WHERE path = ?)", (path,)
        )
        for table in ("faces", "skipped", "photos"):
            self._db.execute(f"DELETE FROM {table} WHERE path = ?", (path,))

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
