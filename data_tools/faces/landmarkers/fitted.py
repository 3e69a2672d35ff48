"""The `fitted` landmarker: 68 points from the detector's five, by linear regression."""

from functools import cache
from importlib.resources import files

import numpy as np

from data_tools.faces.geometry import invert, move_points, similarity
from data_tools.faces.landmarks import axis_roll


def to_face_frame(five_points: np.ndarray) -> np.ndarray:
    """The transform that puts the eyes' centre at (0, 0) and the mouth's at (0, 1)."""
    eyes, mouth = five_points[:2].mean(axis=0), five_points[3:].mean(axis=0)
    length = max(float(np.linalg.norm(mouth - eyes)), 1e-6)
    return similarity(axis_roll(eyes, mouth), 1 / length, eyes, np.zeros(2))


def regressors(five_in_frame: np.ndarray) -> np.ndarray:
    """A constant, and what the face frame leaves free: one eye, the nose, one mouth corner."""
    return np.concatenate([[1.0], five_in_frame[[1, 2, 4]].ravel()])


def fitted_landmarks(five_points: np.ndarray) -> np.ndarray:
    """68×2 landmarks, by linear regression from MTCNN's five points."""
    frame = to_face_frame(five_points)
    in_frame = coefficients() @ regressors(move_points(five_points, frame))
    return move_points(in_frame.reshape(68, 2), invert(frame))


@cache
def coefficients() -> np.ndarray:
    """136×7: a row for each landmark's x and y, and a column for each of the `regressors`."""
    with (files(__package__) / "fitted.txt").open() as table:
        return np.loadtxt(table)
