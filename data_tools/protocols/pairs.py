"""A user's own list of pairs: `first`, `second`, `same` and perhaps `fold`."""

from pathlib import Path

import numpy as np
import pandas as pd

from data_tools.errors import InputError
from data_tools.lists import Column, check_values, read_list
from data_tools.protocols.kinds import ListedPairs, number_photos
from data_tools.sources.folder import without_roots

COLUMNS = (
    Column("first", aliases=("img1", "image1", "path1", "photo1", "file1")),
    Column("second", aliases=("img2", "image2", "path2", "photo2", "file2")),
    Column(
        "same",
        bool,
        aliases=("label", "match", "genuine", "target", "issame", "is_same", "same_person"),
        needs_its_name=True,
    ),
    Column("fold", aliases=("split",), optional=True, needs_its_name=True),
)
SMALLEST_FOLD = 0.25  # of the median one; a smaller one is a slip of the keyboard


def read_pairs(file: Path, photos: Path | None = None) -> ListedPairs:
    """Paths are relative to `photos`, or else to the file."""
    if not file.is_file():
        raise InputError(f"{file}: not a file; give a CSV with the columns first, second and same")
    table = read_list(file, COLUMNS)
    same, folds = table["same"].to_numpy(bool), None
    if same.all() or not same.any():
        raise InputError(f"{file}: needs both same and different pairs")
    if "fold" in table:
        folds = _folds(file, table["fold"], same)
    names = [name.removeprefix("./") for name in table[["first", "second"]].to_numpy().ravel()]
    found, positions = number_photos(names, photos or file.parent)
    shown = without_roots([photo.name for photo in found])
    found = [photo._replace(name=name) for photo, name in zip(found, shown, strict=True)]
    pairs = positions.reshape(-1, 2)
    labels = table["same"].groupby([pairs.min(axis=1), pairs.max(axis=1)])
    agrees = (labels.transform("nunique") == 1).to_numpy()
    check_values(file, table["first"], agrees, "a pair is listed as both same and different:")
    return ListedPairs(found, 1.0, pairs, same, folds)


def _folds(file: Path, labels: pd.Series, same: np.ndarray) -> np.ndarray | None:
    """None if there is only one."""
    folds = labels.str.casefold().str.removesuffix(".0").factorize()[0]
    sizes, same_pairs = np.bincount(folds), np.bincount(folds, same)
    if len(sizes) == 1:
        return None
    is_usual = sizes >= SMALLEST_FOLD * np.median(sizes[folds])
    check_values(file, labels, is_usual[folds], "hardly any other pair is in the fold")
    if np.all((same_pairs == 0) | (same_pairs == sizes)):
        raise InputError(
            f"{file}: no fold has both same and different pairs; is that column a fold?"
        )
    return folds
