"""How often each detector finds a face: in folders of photos, and in photos that we turn.

    python experiments/checks/detection.py FOLDER... [--turn FOLDER]

docs/preparing.md has the result.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest import mock

import numpy as np

from data_tools import Face, Preparation
from data_tools.faces.detectors import DETECTORS
from data_tools.faces.detectors.search import Search
from data_tools.faces.finder import Finder
from data_tools.faces.geometry import move_points, similarity, warp_photo
from data_tools.faces.workers import find_faces
from data_tools.photos.photo import Photo
from data_tools.sources.folder import list_photos
from prn_keras.cli import scripts

SAMPLE, NEAR = 100, 0.15  # of the face's side


def set_upright(finder: Finder, photos: Sequence[Photo]) -> Iterator[str]:
    """It counts if the five points that align it are those of the photo as it was."""
    images, search = [photo.pixels() for photo in photos], finder.search()
    found = zip(images, search.detect(images), strict=True)
    originals = [(image, faces[0]) for image, faces in found if faces]
    for degrees in (90, 180, 270, 45):
        right = 0
        for image, face in originals:
            side, centre = max(image.shape[:2]), np.array(image.shape[1::-1]) / 2
            turn = similarity(np.radians(degrees), 1, centre, np.full(2, side / 2))
            expected = move_points(finder.points_of(image, face)[0], turn)
            for seen in search.detect([turned := warp_photo(image, turn, side)])[0][:1]:
                errors = np.linalg.norm(finder.points_of(turned, seen)[0] - expected, axis=1)
                right += errors.mean() < NEAR * face.side
        yield f"turned {degrees}°: {right} of {len(originals)}"


def cost_of_turning(finder: Finder, photos: Sequence[Photo]) -> float:
    """The time that it adds to upright photos, as a share."""

    def seconds() -> float:
        start = time.process_time()
        finder.main_faces(photos)
        return time.process_time() - start

    ratios = []
    for _ in range(5):
        with mock.patch.object(Search, "_turns", return_value={}):
            without = seconds()
        ratios.append(seconds() / without)
    return float(np.median(ratios)) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--turn", type=Path, metavar="FOLDER", help=f"{SAMPLE} of its photos")
    args = parser.parse_args()
    for detector in DETECTORS:
        finder = Finder.of(Preparation(detector=detector))
        for folder in args.folders:
            found = [isinstance(face, Face) for _, face in find_faces(list_photos(folder), finder)]
            print(f"{detector}, {folder.name}: {sum(found)} of {len(found)}")
        if args.turn:
            photos = list(list_photos(args.turn))
            sample = photos[:: max(1, len(photos) // SAMPLE)][:SAMPLE]
            for line in set_upright(finder, sample):
                print(f"{detector}, {line}")
            print(f"{detector}, time added when upright: {cost_of_turning(finder, sample):.0%}")


if __name__ == "__main__":
    scripts.run(main)
