"""Measure both landmarkers against photos with iBUG `.pts` files, such as LFPW's test set.

    python experiments/checks/landmark_error.py FOLDER [--detector mtcnn|yunet] [--mesh-model FILE]

docs/preparing.md has the result.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_tools import InputError
from data_tools.faces.alignment import CROP_SIZES, paper_alignment
from data_tools.faces.finder import Finder
from data_tools.faces.geometry import move_points
from data_tools.faces.landmarkers import LANDMARKERS
from data_tools.faces.options import FindingOptions
from data_tools.faces.preparation import Preparation
from data_tools.photos.decoding import read_photo
from data_tools.sources.folder import list_photos
from prn_keras.cli import scripts

GRID = 9


def compare(found: np.ndarray, labelled: np.ndarray) -> tuple[float, float]:
    """The mean error over the outer eye distance, and the share of points in the label's cell."""
    error = np.linalg.norm(found - labelled, axis=1).mean()
    to_cells = paper_alignment(found) * GRID / CROP_SIZES["paper"]
    ours, theirs = (np.floor(move_points(p, to_cells)).clip(0, GRID - 1) for p in (found, labelled))
    return error / np.linalg.norm(labelled[36] - labelled[45]), (ours == theirs).all(axis=1).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mesh-model", type=Path)
    parser.add_argument("--detector", default="mtcnn")
    parser.add_argument("--detector-model", type=Path)
    args = parser.parse_args()
    photos = list(list_photos(args.folder))
    finder = Finder.of(
        Preparation(landmarks="mesh", detector=args.detector),
        FindingOptions(mesh_model=args.mesh_model, detector_model=args.detector_model),
    )

    scores: dict[str, list] = {name: [] for name in LANDMARKERS}
    for photo in photos:
        # The files count from 1, at the first pixel's centre.
        labelled = np.loadtxt(photo.file.with_suffix(".pts"), skiprows=3, max_rows=68) - 0.5
        image = read_photo(photo.file)
        for name, errors in scores.items():
            landmarking = replace(finder, preparation=replace(finder.preparation, landmarks=name))
            for found in finder.search().detect([image])[0][:1]:
                nose = labelled[30]
                if np.all((found.box[0] < nose) & (nose < found.box[1])):
                    errors.append(compare(landmarking.points_of(image, found)[1], labelled))

    if not scores["mesh"]:
        raise InputError(f"{args.folder}: has no photo in which the labelled face was found")
    print(f"The labelled face was the one taken in {len(scores['mesh'])} of {len(photos)} photos")
    for name, rows in scores.items():
        error, same_cell = np.mean(rows, axis=0)
        print(f"{name}: error {error:.1%}, same cell {same_cell:.0%}")


if __name__ == "__main__":
    scripts.run(main)
