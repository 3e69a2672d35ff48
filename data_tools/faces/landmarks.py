"""The 68 iBUG landmarks: their numbering and their mirror image."""

import numpy as np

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
