"""A user's own search: probes and a gallery, each a folder per person or a prepared set."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.photos.photo import Photo
from data_tools.protocols.folder import peoples_photos
from data_tools.protocols.kinds import PhotoSearch
from data_tools.sources.folder import plain_name, printable
from data_tools.sources.people import lower_case, one_spelling

ROLES = ("probes", "gallery")


def read_search(probes: Path, gallery: Path) -> PhotoSearch:
    """Photos are named `probes/person/1.jpg` and `gallery/…`, whatever the folders are called."""
    sides = []
    for folder in (probes, gallery):
        if not (listed := peoples_photos(folder)):
            raise InputError(f"{folder}: no photos in a folder per person, as in name/1.jpg")
        sides.append(sorted(listed, key=lambda p: (lower_case(p.person), plain_name(p.name))))
    in_gallery = set(map(_place, sides[1]))
    if shared := [photo.name for photo in sides[0] if _place(photo) in in_gallery]:
        raise InputError(f"{probes}: a probe is also the gallery's photo: {first_of(shared)}")

    people = one_spelling([lower_case(photo.person) for side in sides for photo in side])
    names, labels = np.unique(people, return_inverse=True)
    count = len(sides[0])
    if not np.isin(labels[:count], labels[count:]).any():
        raise InputError(
            f"{probes}: none of its people, such as {sides[0][0].person}, is in the gallery, "
            f"which has names like {sides[1][0].person}"
        )
    if len(names) < 2:
        raise InputError(f"{probes}: scoring needs two people or more")
    photos = [
        photo._replace(name=f"{role}/{photo.name}")
        for role, side in zip(ROLES, sides, strict=True)
        for photo in side
    ]
    about = {"gallery": gallery.resolve().name}
    return PhotoSearch(photos, 1.0, labels, count, about=about)


def people_in(names: Iterable[str]) -> list[str]:
    """The person of each of a search's photos, spelt alike among the probes and the gallery."""
    return one_spelling([lower_case(name.split("/")[1]) for name in names])


def as_embedded(
    search: PhotoSearch, probes: Path, gallery: Path, embedded: Sequence[str]
) -> list[Photo]:
    """The photos, named as an embeddings file with the paths `embedded` names them.

    `prn embed MODEL PROBES GALLERY` puts each folder's name in front. A file may do without, if no
    two photos then have one name.
    """
    folders = dict(zip(ROLES, _shortest_names(probes, gallery), strict=True))
    marks = [f"/{folder}/" for folder in folders.values()]
    has_folders = any(mark in f"/{path}" for path in embedded for mark in marks)
    photos = []
    for photo in search.photos:
        role, _, name = photo.name.partition("/")
        photos.append(photo._replace(name=f"{folders[role]}/{name}" if has_folders else name))
    counts = Counter(plain_name(photo.name) for photo in photos)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise InputError(
            f"the probes and the gallery both have {first_of(repeated)}, so the embeddings' paths "
            f"must begin with {folders['probes']}/ and {folders['gallery']}/"
        )
    return photos


def _shortest_names(first: Path, second: Path) -> list[str]:
    """As many of their last folders as tell them apart."""
    both = [Path(os.path.abspath(folder)).parts for folder in (first, second)]
    depth = 1
    while both[0][-depth:] == both[1][-depth:]:
        depth += 1
    return [printable("/".join(parts[-depth:])) for parts in both]


def _place(photo: Photo) -> tuple[str, str]:
    """A prepared set's faces share one file."""
    return os.path.realpath(photo.file), "" if photo.content is None else photo.name
