"""The photos that a user hands over one by one: paths, folders, arrays, images, bytes or files."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from data_tools.errors import InputError, first_of
from data_tools.photos.decoding import image_pixels
from data_tools.photos.photo import Photo
from data_tools.sources.folder import is_listed, list_photos, printable
from data_tools.sources.people import PARTS_OF_A_SET, UNKNOWN, who_is_who

PhotoLike = str | PathLike[str] | np.ndarray | Image.Image | bytes | IO[bytes]


def is_one_photo(given: object) -> bool:
    """As against a folder, a list, or a batch of arrays."""
    if isinstance(given, str | PathLike):
        return not Path(given).is_dir()
    if isinstance(given, np.ndarray):
        return given.ndim < 4 and given.dtype.kind not in "UO"
    return (
        isinstance(given, bytes | bytearray | memoryview)
        or hasattr(given, "read")
        or not isinstance(given, Iterable)
    )


def one_photo(given: Any, position: int = 0, aligned: bool = False) -> Photo:
    """A file is named as it was given, and anything else for its kind and position."""
    if isinstance(given, str | PathLike):
        if not os.path.exists(given):
            raise InputError(f"{given}: no such photo or folder")
        return Photo(printable(Path(given).as_posix()), Path(given), skips_detection=aligned)
    content: Any
    if isinstance(given, np.ndarray | Image.Image):
        name, content = f"{'array' if isinstance(given, np.ndarray) else 'image'} {position}", given
    elif isinstance(given, bytes | bytearray | memoryview):
        name, content = f"bytes {position}", bytes(given)
    elif hasattr(given, "read") and not isinstance(given, io.TextIOBase):
        name, content = f"file {position}", _contents(given)
    else:
        raise InputError(
            f"photo {position} is of type {type(given).__name__}; give a path, an array, "
            "a PIL image, bytes, or a file opened in binary mode"
        )
    if isinstance(content, Image.Image):
        content = image_pixels(content, Path(name))
    return Photo(name, Path(name), content, skips_detection=aligned)


def list_given(given: Any, aligned: bool = False, videos: bool = False) -> list[Photo]:
    """Photos, and the photos of folders, which are named from their folder.

    With `videos`, a folder's videos are listed among its photos, unless those are aligned crops.
    """
    photos: list[Photo] = []
    is_one = is_one_photo(given) or isinstance(given, str | PathLike)
    for position, source in enumerate([given] if is_one else given):
        photo = one_photo(source, position, aligned)
        if photo.content is not None or not photo.file.is_dir():
            photos.append(photo)
            continue
        found = list(list_photos(photo.file, videos and not aligned, with_progress=True))
        if not found:
            raise InputError(f"{source}: holds no photos")
        photos += [each._replace(skips_detection=aligned) for each in found]
    named = Counter(name for name, _ in {(photo.name, photo.file) for photo in photos})
    if clashes := sorted(name for name, count in named.items() if count > 1):
        raise InputError(
            f"two photos would be named {first_of(clashes)}; give a common parent folder"
        )
    return photos


def list_with_people(sources: Sequence[Any], videos: bool = False) -> tuple[list[Photo], list[str]]:
    """Like `list_given`, with each photo's person.

    One folder holds a folder per person. Several, as from `photos/*`, are named from the folder
    that they share, and so are read as that folder would be.
    """
    is_folder = [isinstance(each, str | PathLike) and os.path.isdir(each) for each in sources]
    folders = [Path(os.path.abspath(each)) for each in compress(sources, is_folder)]
    photos, people = [], []
    if len(folders) == 1:
        photos = list_given(next(compress(sources, is_folder)), videos=videos)
        people = [photo.person for photo in photos]
    elif folders:
        photos, people = _list_folders(folders, videos)
    single = [one_photo(each, n) for n, each in enumerate(sources) if not is_folder[n]]
    # Beside folders, a photo is one that lay loose among them.
    people += [UNKNOWN] * len(single) if folders else who_is_who([p.name for p in single])
    return photos + single, people


def _list_folders(folders: Sequence[Path], videos: bool) -> tuple[list[Photo], list[str]]:
    root = Path(os.path.commonpath([folder.parent for folder in folders]))
    inside = [list_given(folder, videos=videos) for folder in folders]
    # `a b` with folders in each could be two people's albums, or two collections of people.
    are_parts = all(folder.name.lower() in PARTS_OF_A_SET for folder in folders)
    is_whole_root = set(folders) == {f for f in root.iterdir() if f.is_dir() and is_listed(f.name)}
    hold_photos = all(any(not photo.person for photo in each) for each in inside)
    photos: list[Photo] = []
    for folder, each in zip(folders, inside, strict=True):
        prefix = printable(folder.relative_to(root).as_posix())
        photos += [photo._replace(name=f"{prefix}/{photo.name}") for photo in each]
    if are_parts:
        return photos, [photo.person for each in inside for photo in each]
    if is_whole_root or (hold_photos and all(folder.parent == root for folder in folders)):
        return photos, [photo.person for photo in photos]
    return photos, [UNKNOWN] * len(photos)


def _contents(file: IO[bytes]) -> bytes:
    """Its position is put back, so that it can be given again."""
    try:
        contents = file.read()
        if getattr(file, "seekable", bool)():
            file.seek(-len(contents), os.SEEK_CUR)
    except (OSError, ValueError) as error:
        raise InputError(f"a photo's file cannot be read: {error}") from error
    return contents
