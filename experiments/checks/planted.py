"""A copy of a folder per person, with mistakes whose places are known."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from data_tools.photos.decoding import read_photo
from data_tools.sources.folder import list_photos


def recropped(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Up to 15% comes off each side."""
    top, left, bottom, right = (rng.uniform(0.02, 0.15, 4) * np.tile(photo.shape[:2], 2)).astype(
        int
    )
    return photo[top : len(photo) - bottom, left : photo.shape[1] - right]


def resized(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    scale = rng.uniform(0.5, 0.9)
    return cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


COPIES: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "resized": resized,
    "mirrored": lambda photo, _: photo[:, ::-1],
    "recropped": recropped,
}


@dataclass
class Planted:
    """`files` maps each path to its photo. A tenth of the people get each mistake."""

    files: dict[str, Path] = field(default_factory=dict)
    misfiled: dict[str, str | None] = field(default_factory=dict)  # whose it is, if they are there
    mixed: set[str] = field(default_factory=set)
    intruding: set[str] = field(default_factory=set)  # the second people's paths
    split: set[frozenset[str]] = field(default_factory=set)
    copies: dict[str, tuple[str, str]] = field(default_factory=dict)  # its original, and its kind


def plan(people: dict[str, list[Path]], rng: np.random.Generator) -> Planted:
    names = rng.permutation(sorted(people)).tolist()
    photos = {name: [people[name][n] for n in rng.permutation(len(people[name]))] for name in names}
    tenth = len(names) // 10
    absent, hosts, split, others = np.split(np.array(names, object), np.arange(1, 4) * tenth)
    planted = Planted()

    def put(folder: str, file: Path) -> str:
        planted.files[path := f"{folder}/{len(planted.files)}{file.suffix}"] = file
        return path

    for intruder, host in zip(absent, hosts, strict=True):
        planted.misfiled[put(rng.choice(others), photos[intruder].pop())] = None
        for file in photos[intruder][: rng.integers(3, len(photos[intruder]) + 1)]:
            planted.intruding.add(put(host, file))
        planted.mixed.add(host)
    for name in split:
        for _ in range(len(photos[name]) // 2):
            put(f"{name} again", photos[name].pop())
        planted.split.add(frozenset([name, f"{name} again"]))
    for owner, folder in zip(others[:tenth], others[tenth:], strict=False):
        planted.misfiled[put(folder, photos[owner].pop())] = owner
    paths = {name: [put(name, file) for file in photos[name]] for name in (*hosts, *split, *others)}
    for n, name in enumerate(others):
        planted.copies[f"{name}/copy.jpg"] = paths[name][0], list(COPIES)[n % len(COPIES)]
    return planted


def plant(source: Path, out: Path, count: int, fewest: int = 8, most: int = 20) -> Planted:
    """From `count` people with `fewest` photos or more, of which up to `most` are taken."""
    rng, people = np.random.default_rng(0), dict[str, list[Path]]()
    for photo in list_photos(source):
        people.setdefault(photo.person, []).append(photo.file)
    names = rng.permutation([name for name in people if name and len(people[name]) >= fewest])[
        :count
    ]
    planted = plan({name: people[name][:most] for name in names.tolist()}, rng)
    for path, file in planted.files.items():
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        (out / path).symlink_to(file.resolve())
    for path, (original, kind) in planted.copies.items():
        pixels = COPIES[kind](read_photo(out / original), rng)
        cv2.imwrite(str(out / path), pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 70])
    return planted
