"""Finding the photos in a folder."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from data_tools.errors import InputError, first_of

PHOTO_SUFFIXES = {
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg",
    ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp",
}  # fmt: skip


class Photo(NamedTuple):
    """`name` is the `/`-separated path from the folder given; `file` is where to read it."""

    name: str
    file: Path

    @property
    def person(self) -> str:
        """The first folder of the name, or "" for a photo outside any person's folder."""
        folder, slash, _ = self.name.partition("/")
        return folder if slash else ""


def list_photos(folder: Path) -> Iterator[Photo]:
    """Every photo at any depth, in order, holding one folder's listing at a time."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return _walk(folder, "", frozenset())


def _walk(folder: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[Photo]:
    real = folder.resolve()
    if real in ancestors:  # a link back up the tree
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
            continue
        # Names that aren't UTF-8 can be opened, but not stored or printed as they are.
        name = prefix + os.fsencode(entry.name).decode(errors="backslashreplace")
        if entry.is_dir():
            yield from _walk(Path(entry.path), f"{name}/", ancestors | {real})
        elif os.path.splitext(entry.name)[1].lower() in PHOTO_SUFFIXES:
            yield Photo(name, Path(entry.path))


def list_given(sources: Iterable[str | PathLike[str]]) -> list[Photo]:
    """A folder's photos are named from that folder, and a single photo as it was given."""
    photos: list[Photo] = []
    for source in map(Path, sources):
        if not source.exists():
            raise InputError(f"{source}: no such photo or folder")
        found = list(list_photos(source)) if source.is_dir() else [Photo(source.as_posix(), source)]
        if not found:
            raise InputError(f"{source}: holds no photos")
        photos += found
    if repeated := [name for name, count in Counter(p.name for p in photos).items() if count > 1]:
        raise InputError(
            f"two photos would be named {first_of(repeated)}; give a common parent folder"
        )
    return photos
