"""Cross-Pose LFW (Zheng and Deng 2018) and Cross-Age LFW (Zheng et al. 2017): two lines a pair."""

from pathlib import Path

import numpy as np

from data_tools.errors import InputError
from data_tools.lists import Column, check_values, find_file, read_list
from data_tools.protocols.kinds import FOLDS, ListedPairs, number_photos, photo_folder
from data_tools.protocols.lfw import ALIGNED_CROP_SHARE

PHOTO_FOLDERS = ("images", "aligned images", "aligned_images", "images&landmarks/images")


def read_cplfw(data: Path) -> ListedPairs:
    return _read(data, "CPLFW")


def read_calfw(data: Path) -> ListedPairs:
    return _read(data, "CALFW")


def _read(data: Path, name: str) -> ListedPairs:
    file = data if data.is_file() else find_file(data, [f"pairs_{name}.txt"], f"a {name} folder")
    table = read_list(file, [Column("photo"), Column("label", int)])
    labels = table["label"].to_numpy()
    agrees = labels[: len(labels) // 2 * 2 : 2] == labels[1::2]
    check_values(file, table["label"][1::2], agrees, "a pair's second line has another label:")

    same = labels[::2] != 0
    if len(labels) % (4 * FOLDS) or 2 * same.sum() != len(same):
        raise InputError(
            f"{file}: has {len(labels)} photos, {np.count_nonzero(labels)} of them in same pairs, "
            f"which is not {FOLDS} folds of equally many same and different pairs"
        )
    # The list has all the same pairs first, and each fold takes the next tenth of either kind.
    folds = np.empty(len(same), int)
    folds[same] = folds[~same] = np.repeat(np.arange(FOLDS), len(same) // (2 * FOLDS))

    root = photo_folder(file.parent, PHOTO_FOLDERS)
    photos, positions = number_photos(table["photo"].tolist(), root)
    return ListedPairs(photos, ALIGNED_CROP_SHARE, positions.reshape(-1, 2), same, folds)
