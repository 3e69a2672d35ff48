"""Celebrities in Frontal-Profile (Sengupta et al. 2016): the FP and FF lists, in ten folds each."""

from pathlib import Path

import numpy as np

from data_tools.errors import InputError
from data_tools.lists import Column, check_values, find_file, read_list
from data_tools.protocols.kinds import (
    ListedPairs,
    PairLists,
    check_folds,
    number_photos,
    photo_folder,
)

WHAT = "a CFP folder"


def read_cfp(data: Path) -> PairLists:
    """`data` holds `Protocol/` and `Data/`."""
    data = photo_folder(data, ["cfp-dataset"])
    numbered = {view: _read_photo_list(data, view) for view in "FP"}
    names = [name for view in numbered.values() for name in view.values()]
    photos, positions = number_photos(names, photo_folder(data, ["Data/Images", "Images"]))
    position_of = dict(zip(names, positions.tolist(), strict=True))

    lists = {}
    for views in ("FP", "FF"):
        splits = find_file(data, [f"Protocol/Split/{views}"], WHAT)
        rows = []
        for fold, folder in enumerate(sorted(f for f in splits.iterdir() if f.name.isdecimal())):
            for kind in ("same", "diff"):
                file = find_file(folder, [f"{kind}.txt"], "a CFP fold")
                table = read_list(file, [Column("first", int), Column("second", int)])
                sides = []
                for view, side in zip(views, table, strict=True):
                    known = table[side].isin(list(numbered[view])).to_numpy()
                    check_values(file, table[side], known, "no photo has the number")
                    sides.append([position_of[numbered[view][n]] for n in table[side]])
                rows += [(*pair, kind == "same", fold) for pair in zip(*sides, strict=True)]
        if not rows:
            raise InputError(f"{splits}: has no folds; looked for 01/same.txt and 01/diff.txt")
        columns = np.array(rows)
        same, folds = columns[:, 2] == 1, columns[:, 3]
        check_folds(splits, same, folds)
        lists[views] = ListedPairs(photos, 1.0, columns[:, :2], same, folds)
    return PairLists(photos, 1.0, lists)


def _read_photo_list(data: Path, view: str) -> dict[int, str]:
    """Names such as `001/frontal/01.jpg`, by their number."""
    names = [f"Protocol/Pair_list_{view}.txt", f"Protocol/image_list_{view}.txt"]
    file = find_file(data, names, WHAT)
    table = read_list(file, [Column("number", int), Column("path")])
    check_values(
        file,
        table["number"],
        ~table["number"].duplicated().to_numpy(),
        "a second photo has the number",
    )
    return {n: "/".join(path.split("/")[-3:]) for n, path in table.itertuples(index=False)}
