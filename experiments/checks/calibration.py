"""Check a calibration's promises on people whom it was not measured on.

    python experiments/checks/calibration.py mobilefacenet lfw

Each figure is given for the whole calibration, and for its threshold alone, which is all that
a model from an earlier release has.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from data_tools.faces.face import Face
from data_tools.photos.decoding import read_photo
from data_tools.sources.folder import list_photos
from prn_keras import Gallery
from prn_keras.embedding.embedder import Embedder
from prn_keras.embedding.inputs import list_inputs
from prn_keras.embedding.networks import open_model
from prn_keras.embedding.reader import Reader
from prn_keras.scores.calibration import Calibration
from prn_keras.scores.distances import distance_matrix
from prn_keras.scores.judge import Judge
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
    judge: Judge, rows: np.ndarray, labels: np.ndarray, people: int, each: int
) -> dict[str, float]:
    """The strangers are one face each of all who are not enrolled."""
    rng, counts = np.random.default_rng(0), np.bincount(labels)
    faces_of = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
    named, found = [], []
    for _ in range(DRAWS):
        shuffled = [rng.permutation(faces) for faces in faces_of]
        enrolled = rng.choice(np.flatnonzero(counts > each), people, replace=False)
        known = np.concatenate([shuffled[person][:each] for person in enrolled])
        gallery = Gallery(labels[known].astype(str), rows[known]).named()
        threshold = gallery.judged_by(judge).search_threshold(0.01, len(known))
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


class Verifier:
    """Decides pairs of some faces as `Recognizer.verify` does, embedding each face once."""

    def __init__(self, embedder: Embedder, photos: object) -> None:
        self.faces = Reader(embedder, Judge(None)).keeping_blurred().read(list_inputs(photos))
        self._embed = embedder.embed_faces
        self._made: dict[bytes, np.ndarray] = {}

    def accepted(self, judge: Judge, pairs: list) -> float:
        """The share of the `pairs` of face numbers that the `judge` takes for one person."""
        return float(np.mean([self._is_same(judge, i, j) for i, j in pairs]))

    def _is_same(self, judge: Judge, i: int, j: int) -> bool:
        first, second, threshold = self.faces.template(i), self.faces.template(j), judge.threshold
        assert threshold is not None
        if not judge.compare(first, second, threshold).same:
            return False
        judge = judge.having_seen(self.faces.crops[[i, j]].tolist(), self._embed_once)
        is_too_poor = judge.too_poor("1", first) or judge.too_poor("2", second)
        return not is_too_poor and judge.compare(first, second, threshold).same

    def _embed_once(self, faces: Sequence[Face]) -> np.ndarray:
        """The judge blurs a face further for each of its pairs, and always in the same way."""
        for face in faces:
            if face.jpeg not in self._made:
                self._made[face.jpeg] = self._embed([face])[0]
        return np.array([self._made[face.jpeg] for face in faces])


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
    both = {"calibration": Judge.of(whole), "threshold alone": Judge.of(alone)}
    plain = Judge.of(whole, fixed_threshold=whole.threshold)

    def shares(faces: Verifier, pairs: list) -> dict[str, float]:
        guarded = {name: faces.accepted(each, pairs) for name, each in both.items()}
        return {"plain distance": faces.accepted(plain, pairs), **guarded}

    photos = [photo for photo in list_photos(args.people) if photo.person]
    good = Verifier(embedder, args.people)
    labels = number_names(good.faces.people.tolist())
    results: dict[str, dict] = {}
    for people, each in GALLERIES:
        results[f"gallery of {people} with {each}"] = {
            name: searches(judge, good.faces.vectors, labels, people, each)
            for name, judge in both.items()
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
        poor = Verifier(embedder, [spoil(photo) for photo in pixels])
        if pairs := list(combinations(range(len(poor.faces)), 2)):
            results[f"strangers {name}"] = {"faces": len(poor.faces), **shares(poor, pairs)}
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
