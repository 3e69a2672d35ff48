"""Fit the `fitted` landmarker's coefficients to the face mesh's output.

    python experiments/constants/fit_landmarks.py PHOTOS OUT.txt [--mesh-model FILE]

PHOTOS should include profiles. The shipped table is data_tools/faces/landmarkers/fitted.txt, and
docs/preparing.md says what it was fitted on.
"""

import argparse
from pathlib import Path

import numpy as np

from data_tools import Face, InputError, Preparation
from data_tools.faces.finder import Finder
from data_tools.faces.geometry import move_points
from data_tools.faces.landmarkers.fitted import regressors, to_face_frame
from data_tools.faces.landmarks import mirror_points
from data_tools.faces.options import FindingOptions
from data_tools.faces.workers import find_faces
from data_tools.sources.folder import list_photos
from prn_keras.cli import scripts

ROBUST_ROUNDS = 10


def fit(five_points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """136×7 coefficients from N×5×2 and N×68×2 points."""
    # With each face's mirror image in the fit, the landmarker comes out symmetric.
    five_points = np.concatenate([five_points, mirror_points(five_points, 0)])
    landmarks = np.concatenate([landmarks, mirror_points(landmarks, 0)])
    inputs, targets = [], []
    for five, all_68 in zip(five_points, landmarks, strict=True):
        frame = to_face_frame(five)
        inputs.append(regressors(move_points(five, frame)))
        targets.append(move_points(all_68, frame).ravel())
    x, y = np.array(inputs), np.array(targets)

    # Reweighting minimises distances, not their squares: either network fails on a few faces.
    weights = np.ones((len(x), 1))
    for _ in range(ROBUST_ROUNDS):
        coefficients = np.linalg.lstsq(x * weights, y * weights)[0]
        weights = np.linalg.norm(x @ coefficients - y, axis=1, keepdims=True) ** -0.5
    return coefficients.T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--mesh-model", type=Path)
    args = parser.parse_args()

    photos = list_photos(args.photos)
    with_mesh = Finder.of(Preparation(landmarks="mesh"), FindingOptions(mesh_model=args.mesh_model))
    found = find_faces(photos, with_mesh)
    points = [(face.five_points, face.landmarks) for _, face in found if isinstance(face, Face)]
    if not points:
        raise InputError(f"{args.photos}: has no photo with a face")
    coefficients = fit(*(np.array(column, np.float64) for column in zip(*points, strict=True)))
    header = (
        f"Written by experiments/constants/fit_landmarks.py from {len(points)} faces.\n"
        "A row for each coordinate (x0, y0, x1, ...), a column for each of fitted.regressors."
    )
    np.savetxt(args.out, coefficients, fmt="%9.5f", header=header)


if __name__ == "__main__":
    scripts.run(main)
