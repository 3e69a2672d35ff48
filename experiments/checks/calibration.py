"""Check a calibration's promises on people whom it was not measured on.

    python experiments/checks/calibration.py mobilefacenet lfw

Each figure is given for the whole calibration, and for its threshold alone, which is all that
a model from an earlier release has.
"""

import argparse
import json
from collections.abc import Callable
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from data_tools.faces.face import Face
from data_tools.photos.decoding import read_photo
from data_tools.sources.folder import list_photos
from data_tools.sources.given import list_given
from prn_keras import Gallery
from prn_keras.embedding.embedder import Embedder
from prn_keras.embedding.networks import open_model
from prn_keras.recognition.decisions import alike_by_blur, too_poor
from prn_keras.scores.calibration import Calibration
from prn_keras.scores.distances import distance_matrix
from prn_keras.scores.poor_photos import PoorPhotos
from prn_keras.scores.spread import number_names

GALLERIES = ((20, 10), (200, 3), (1000, 1))  # people, and photos each
DRAWS, SPOILED_PEOPLE, GOOD_PAIRS = 20, 100, 3000


def blurred(sigma: float) -> Callable[[np.ndarray], np.ndarray]:
    return lambda photo: cv2.GaussianBlur(photo, (0, 0), sigma)


def shrunk(factor: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda photo: cv2.resize(
        photo, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA
    )


def pixelated(factor: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda photo: shrunk(factor)(photo).repeat(factor, axis=0).repeat(factor, axis=1)


SPOILINGS = {
    **{f"blurred by {sigma}": blurred(sigma) for sigma in (1.5, 2, 2.5, 3.5, 5, 8)},
    **{f"shrunk {factor} times": shrunk(factor) for factor in (3, 4, 5, 6, 8)},
    **{f"pixelated {factor} times": pixelated(factor) for factor in (4, 6, 8)},
}


def searches(
    calibration: Calibration, rows: np.ndarray, labels: np.ndarray, people: int, each: int
) -> dict[str, float]:
    """The strangers are one face each of all who are not enrolled."""
    rng, counts = np.random.default_rng(0), np.bincount(labels)
    faces_of = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
    named, found = [], []
    for _ in range(DRAWS):
        shuffled = [rng.permutation(faces) for faces in faces_of]
        enrolled = rng.choice(np.flatnonzero(counts > each), people, replace=False)
        known = np.concatenate([shuffled[person][:each] for person in enrolled])
        gallery = Gallery(labels[known].astype(str), rows[known]).snapshot()
        threshold = calibration.search_threshold(gallery, 0.01)
        strangers = [shuffled[n][0] for n in np.setdiff1d(np.arange(len(counts)), enrolled)]
        named.append(np.mean(distance_matrix(rows[strangers], rows[known]).min(1) <= threshold))
        distances = distance_matrix(rows[[shuffled[n][each] for n in enrolled]], rows[known])
        is_right = labels[known][distances.argmin(1)] == enrolled
        found.append(np.mean(is_right & (distances.min(1) <= threshold)))
    return {
        "named": float(np.mean(named)),
        "most_named": max(named),
        "found": float(np.mean(found)),
    }


class Pairs:
    """Decides pairs of some faces as `Recognizer.verify` does, embedding each face once."""

    def __init__(self, embedder: Embedder, photos: list) -> None:
        self._embedder, self.faces = embedder, list[Face]()
        self.found = embedder.main_faces(photos, visit=self.faces.append)
        self._own: dict[int, PoorPhotos | None] = {}

    def accepted(self, calibration: Calibration, pairs: list, plain: bool = False) -> float:
        same = []
        for i, j in pairs:
            first, second = self.found.embeddings[[i, j]]
            room = calibration.threshold - np.sum((first - second) ** 2)
            poor = None if plain or room < 0 else calibration.poor or self._like(calibration, i, j)
            reason = too_poor(poor, {"1": first, "2": second})
            same.append(room >= 0 and not (reason or alike_by_blur(poor, first, second, room)))
        return float(np.mean(same))

    def _like(self, calibration: Calibration, *numbers: int) -> PoorPhotos | None:
        for n in set(numbers) - self._own.keys():
            self._own[n] = PoorPhotos.like(
                self._embedder.embed_faces, [self.faces[n]], calibration.spread
            )
        directions = [poor.directions for n in numbers if (poor := self._own[n])]
        return PoorPhotos(np.concatenate(directions), calibration.spread) if directions else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("people", type=Path, help="a folder per person, such as LFW")
    args = parser.parse_args()

    model = open_model(args.model)
    embedder = Embedder.of(model)
    whole = Calibration.from_fields(model.description)
    alone = Calibration.from_fields(model.description | {"calibration": None})
    assert whole and alone  # noqa: PT018
    both = {"calibration": whole, "threshold alone": alone}

    def shares(faces: Pairs, pairs: list) -> dict[str, float]:
        guarded = {name: faces.accepted(each, pairs) for name, each in both.items()}
        return {"plain distance": faces.accepted(whole, pairs, plain=True), **guarded}

    photos = [photo for photo in list_photos(args.people) if photo.person]
    good = Pairs(embedder, photos)
    labels = number_names([path.partition("/")[0] for path in good.found.paths])
    results: dict[str, dict] = {}
    for people, each in GALLERIES:
        results[f"gallery of {people} with {each}"] = {
            name: searches(calibration, good.found.embeddings, labels, people, each)
            for name, calibration in both.items()
        }
    rng = np.random.default_rng(0)
    neighbours = np.flatnonzero(labels[:-1] == labels[1:])
    chosen = rng.permutation(neighbours)[:GOOD_PAIRS]
    results["good same-person pairs"] = shares(good, [(n, n + 1) for n in chosen])
    results["good strangers"] = shares(
        good, list(combinations(rng.permutation(np.unique(labels, return_index=True)[1])[:600], 2))
    )
    one_each = list({photo.person: photo for photo in photos}.values())
    pixels = [read_photo(one_each[n].file) for n in rng.permutation(len(one_each))[:SPOILED_PEOPLE]]
    for name, spoil in SPOILINGS.items():
        poor = Pairs(embedder, list_given([spoil(photo) for photo in pixels]))
        if pairs := list(combinations(range(len(poor.faces)), 2)):
            results[f"strangers {name}"] = {"faces": len(poor.faces), **shares(poor, pairs)}
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
