"""Any folder with a folder per person, with every photo compared to every other."""

from pathlib import Path

import numpy as np

from data_tools.errors import InputError
from data_tools.protocols.kinds import AllPairs
from data_tools.sources.folder import list_photos


def read_folder(folder: Path) -> AllPairs:
    photos = sorted((p for p in list_photos(folder) if p.person), key=lambda p: p.person)
    _, labels, counts = np.unique(
        [p.person for p in photos], return_inverse=True, return_counts=True
    )
    if len(counts) < 2 or counts.max() < 2:
        raise InputError(
            f"{folder}: found {len(photos)} photos in {len(counts)} people's folders; "
            "scoring needs two people or more, one of them with two photos"
        )
    return AllPairs(photos, 1.0, labels)
