"""A user's own list of pairs: `first`, `second`, `same` and perhaps `fold`."""

from pathlib import Path

from data_tools.errors import InputError
from data_tools.lists import Column, check_values, read_list
from data_tools.protocols.kinds import ListedPairs, number_photos
from data_tools.sources.folder import without_roots

COLUMNS = (Column("first"), Column("second"), Column("same", bool), Column("fold", optional=True))


def read_pairs(file: Path, photos: Path | None = None) -> ListedPairs:
    """Paths are relative to `photos`, or else to the file."""
    if not file.is_file():
        raise InputError(f"{file}: not a file; give a CSV with the columns first, second and same")
    table = read_list(file, COLUMNS)
    same, folds = table["same"].to_numpy(bool), None
    if same.all() or not same.any():
        raise InputError(f"{file}: needs both same and different pairs")
    if "fold" in table and table["fold"].nunique() > 1:
        folds = table["fold"].factorize()[0]
    names = [name.removeprefix("./") for name in table[["first", "second"]].to_numpy().ravel()]
    found, positions = number_photos(names, photos or file.parent)
    shown = without_roots([photo.name for photo in found])
    found = [photo._replace(name=name) for photo, name in zip(found, shown, strict=True)]
    pairs = positions.reshape(-1, 2)
    labels = table["same"].groupby([pairs.min(axis=1), pairs.max(axis=1)])
    agrees = (labels.transform("nunique") == 1).to_numpy()
    check_values(file, table["first"], agrees, "a pair is listed as both same and different:")
    return ListedPairs(found, 1.0, pairs, same, folds)
