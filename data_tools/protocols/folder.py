"""A folder per person, or a prepared set, with every photo compared to every other."""

from pathlib import Path

import numpy as np

from data_tools.errors import InputError
from data_tools.photos.photo import Photo
from data_tools.prepared.reading import stored_photos
from data_tools.prepared.store import is_prepared
from data_tools.protocols.kinds import AllPairs
from data_tools.sources.folder import list_photos
from data_tools.sources.people import check_people, one_spelling


def peoples_photos(folder: Path) -> list[Photo]:
    """A photo in no person's folder is left out."""
    listed = (
        stored_photos(folder) if is_prepared(folder) else list_photos(folder, with_progress=True)
    )
    photos = sorted((p for p in listed if p.person), key=lambda p: p.person)
    check_people(folder, (p.person for p in photos), (p.name for p in photos))
    return photos


def read_folder(folder: Path) -> AllPairs:
    photos = peoples_photos(folder)
    people = one_spelling([photo.person for photo in photos])
    _, labels, counts = np.unique(people, return_inverse=True, return_counts=True)
    if len(counts) < 2 or counts.max() < 2:
        raise InputError(
            f"{folder}: found {len(photos)} photos in {len(counts)} people's folders; "
            "scoring needs two people or more, one of them with two photos"
        )
    return AllPairs(photos, 1.0, labels)
