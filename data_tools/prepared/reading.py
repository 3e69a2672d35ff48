"""A prepared set in the place of a folder of photos, so that nothing is detected again."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from data_tools.faces.face import Face
from data_tools.faces.finder import Finder, Skip
from data_tools.faces.workers import find_faces
from data_tools.photos.photo import Photo
from data_tools.prepared.store import DATABASE, PreparedSet


class StoredFace(NamedTuple):
    """As a `Photo`'s content: a face that needs no detection."""

    prepared: PreparedSet
    id: int
    digest: str

    def face(self) -> Face:
        return self.prepared.faces([self.id])[0]

    def read(self) -> bytes:
        return self.face().jpeg


def stored_photos(folder: Path) -> list[Photo]:
    """The set stays open for as long as they are kept."""
    prepared = PreparedSet(folder)
    digests, file = prepared.digests(), folder / DATABASE
    return [
        Photo(path, file, StoredFace(prepared, id_, digests.get(path, "")))
        for id_, path in prepared.listing()
    ]


def faces_for(photos: Sequence[Photo], finder: Finder) -> Iterator[tuple[Photo, Face | Skip]]:
    """A prepared set's are read, and others found."""
    stored = [photo.content for photo in photos if isinstance(photo.content, StoredFace)]
    if not stored:
        return find_faces(photos, finder)
    finder.preparation.check_can_read(stored[0].prepared.preparation, stored[0].prepared.folder)
    return zip(photos, map(StoredFace.face, stored), strict=True)
