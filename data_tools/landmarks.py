"""The 68 iBUG landmarks: their numbering, their mirror image, and the `fitted` landmarker."""

from functools import cache
from importlib.resources import files

import numpy as np

from data_tools.geometry import invert, move_points, similarity

LEFT_EYE, RIGHT_EYE, MOUTH = slice(36, 42), slice(42, 48), slice(48, 68)  # left as in the image
PART_OF_LANDMARK = [
    part
    for part, landmarks in (
        ("left jaw", 6), ("chin", 5), ("right jaw", 6), ("left brow", 5), ("right brow", 5),
        ("nose bridge", 3), ("nose tip", 6), ("left eye", 6), ("right eye", 6), ("mouth", 20),
    )
    for _ in range(landmarks)
]  # fmt: skip

# MIRRORED_68[i] is the landmark that takes number i in a mirrored face.
MIRRORED_68 = np.array([
    *range(16, -1, -1),  # jaw
    *range(26, 16, -1),  # brows
    27, 28, 29, 30, 35, 34, 33, 32, 31,  # nose
    45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40,  # eyes
    54, 53, 52, 51, 50, 49, 48, 59, 58, 57, 56, 55,  # outer lips
    64, 63, 62, 61, 60, 67, 66, 65,  # inner lips
])  # fmt: skip
MIRRORED_5 = np.array([1, 0, 2, 4, 3])


def mirror_points(points: np.ndarray, width: float) -> np.ndarray:
    """Reflect 5 or 68 points (…×N×2) and renumber them, so the image-left eye keeps its number."""
    mirrored = points[..., {5: MIRRORED_5, 68: MIRRORED_68}[points.shape[-2]], :]
    mirrored[..., 0] = width - mirrored[..., 0]
    return mirrored


def axis_roll(eyes: np.ndarray, mouth: np.ndarray) -> float:
    """Roll in radians from the eye-to-mouth axis which, unlike the eye line, survives a profile."""
    dx, dy = mouth - eyes
    return float(np.arctan2(-dx, dy))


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
    in_frame = _coefficients() @ regressors(move_points(five_points, frame))
    return move_points(in_frame.reshape(68, 2), invert(frame))


@cache
def _coefficients() -> np.ndarray:
    with (files("data_tools") / "fitted_landmarks.txt").open() as table:
        return np.loadtxt(table)
