"""The photos of a folder, and those that a user names one by one."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.faces.photo import Photo

PhotoLike = str | PathLike[str] | np.ndarray
PHOTO_SUFFIXES = {
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg",
    ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp",
}  # fmt: skip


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
        name = prefix + _printable(entry.name)
        if entry.is_dir():
            yield from _walk(Path(entry.path), f"{name}/", ancestors | {real})
        elif os.path.splitext(entry.name)[1].lower() in PHOTO_SUFFIXES:
            yield Photo(name, Path(entry.path))


def _printable(name: str) -> str:
    """Names that aren't UTF-8 can be opened, but not stored or printed as they are."""
    return os.fsencode(name).decode(errors="backslashreplace")


def one_photo(given: PhotoLike, position: int = 0) -> Photo:
    """A file is named as it was given, and an array for its position."""
    if isinstance(given, np.ndarray):
        return Photo(f"array {position}", Path(f"array {position}"), given)
    if not Path(given).exists():
        raise InputError(f"{given}: no such photo or folder")
    return Photo(_printable(Path(given).as_posix()), Path(given))


def list_given(given: PhotoLike | Iterable[PhotoLike]) -> list[Photo]:
    """Photos, and the photos of folders, which are named from their folder."""
    is_one = isinstance(given, str | PathLike) or (isinstance(given, np.ndarray) and given.ndim < 4)
    photos: list[Photo] = []
    for position, source in enumerate([given] if is_one else given):  # type: ignore[arg-type]
        photo = one_photo(source, position)  # type: ignore[arg-type]
        is_folder = photo.content is None and photo.file.is_dir()
        if not (found := list(list_photos(photo.file)) if is_folder else [photo]):
            raise InputError(f"{source}: holds no photos")
        photos += found
    if repeated := [name for name, count in Counter(p.name for p in photos).items() if count > 1]:
        raise InputError(
            f"two photos would be named {first_of(repeated)}; give a common parent folder"
        )
    return photos
