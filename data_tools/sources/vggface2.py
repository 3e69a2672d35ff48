"""VGGFace2 as distributed (Cao et al. 2018): its photos' folders, and its boxes and points."""

from pathlib import Path

import numpy as np

from data_tools.lists import Column, read_list
from data_tools.photos.photo import Photo
from data_tools.sources.folder import plain_name, without_ending

BOX = ("X", "Y", "W", "H")
POINTS = tuple(f"P{point}{axis}" for point in range(1, 6) for axis in "XY")
LIST_FOLDERS = (".", "bb_landmark", "meta", "meta/bb_landmark")


def training_folder(source: Path) -> Path:
    """`train/`, where `source` is the whole download."""
    is_download = (source / "train").is_dir() and _lists(source, "loose_*train*.csv")
    return source / "train" if is_download else source


class Annotations:
    """The lists in `folder` or beside it. Without any, photos pass through unchanged."""

    def __init__(self, folder: Path) -> None:
        folder = folder.absolute()
        split = folder.name if folder.name in ("train", "test") else ""

        def found(kind: str) -> list[Path]:
            pattern = f"loose_{kind}*{split}.csv"
            return _lists(folder, pattern) or _lists(folder.parent, pattern)

        self.files = found("bb") + found("landmark")
        self._boxes = [_Lookup(file, BOX) for file in found("bb")]
        self._points = [_Lookup(file, POINTS, offset=0.5) for file in found("landmark")]

    def add_to(self, photo: Photo) -> Photo:
        key = _key(photo.name)
        return photo._replace(
            box=_first_row(self._boxes, key), points=_first_row(self._points, key)
        )


class _Lookup:
    """Sorted arrays, which hold three million rows in a fraction of a dictionary's memory."""

    def __init__(self, file: Path, numbers: tuple[str, ...], offset: float = 0) -> None:
        table = read_list(file, [Column("NAME_ID"), *(Column(name, float) for name in numbers)])
        keys = np.array([_key(name) for name in table["NAME_ID"]])
        order = np.argsort(keys)
        self._keys = keys[order]
        self._rows = table[list(numbers)].to_numpy(np.float32)[order] + offset

    def get(self, key: bytes) -> tuple[float, ...] | None:
        if len(key) > self._keys.itemsize:  # NumPy would copy every key to compare a longer one
            return None
        at = min(int(np.searchsorted(self._keys, key)), len(self._keys) - 1)
        return tuple(self._rows[at].tolist()) if self._keys[at] == key else None


def _first_row(lookups: list[_Lookup], key: bytes) -> tuple[float, ...] | None:
    for lookup in lookups:
        if row := lookup.get(key):
            return row
    return None


def _key(name: str) -> bytes:
    return without_ending(plain_name(name)).encode()


def _lists(folder: Path, pattern: str) -> list[Path]:
    files = (file for inner in LIST_FOLDERS for file in (folder / inner).glob("*"))
    return sorted(file for file in files if Path(file.name.lower()).match(pattern))
