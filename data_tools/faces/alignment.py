"""Where a face goes in its crop: the PRN paper's A.2, or ArcFace's five-point template."""

import numpy as np

from data_tools.faces.geometry import move_points, similarity
from data_tools.faces.landmarks import LEFT_EYE, MOUTH, RIGHT_EYE, axis_roll

CROP_SIZES = {"paper": 140, "arcface": 112}

EYES_FROM_TOP = 0.30
MOUTH_FROM_BOTTOM = 0.35
# A frontal face's eyes are about 0.9 eye-to-mouth distances apart. Under this, it is a profile.
PROFILE_EYE_SPACING = 0.5

# InsightFace's template, which counts from the first pixel's centre.
FRONTAL_POINTS = 0.5 + np.array([
    [38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366],
    [41.5493, 92.3655], [70.7299, 92.2041],
])  # fmt: skip


def paper_alignment(landmarks: np.ndarray) -> np.ndarray:
    """Steps 2 to 7 of A.2, as one similarity transform of the photo."""
    size = CROP_SIZES["paper"]
    left_eye, right_eye = landmarks[LEFT_EYE].mean(axis=0), landmarks[RIGHT_EYE].mean(axis=0)
    eyes, mouth = (left_eye + right_eye) / 2, landmarks[MOUTH].mean(axis=0)  # step 4

    dx, dy = right_eye - left_eye
    roll = axis_roll(eyes, mouth)
    if dx * np.cos(roll) + dy * np.sin(roll) > PROFILE_EYE_SPACING * np.linalg.norm(mouth - eyes):
        roll = np.arctan2(dy, dx)  # step 2, unless the eye line is too short to trust
    upright = move_points(landmarks, similarity(roll, 1, eyes, np.zeros(2)))

    centre_x = (upright[:, 0].min() + upright[:, 0].max()) / 2  # step 3
    eyes_to_mouth = max(upright[MOUTH, 1].mean(), 1e-6)
    scale = (1 - EYES_FROM_TOP - MOUTH_FROM_BOTTOM) * size / eyes_to_mouth  # steps 6 and 7
    eyes_target = np.array([size / 2 - scale * centre_x, EYES_FROM_TOP * size])  # steps 5 and 6
    return similarity(roll, scale, eyes, eyes_target)


def arcface_alignment(five_points: np.ndarray) -> np.ndarray:
    """The least-squares similarity transform onto the five frontal points."""
    source, target = five_points.mean(axis=0), FRONTAL_POINTS.mean(axis=0)
    # With points as complex numbers, a rotation and a scale are one factor.
    z, w = (five_points - source) @ [1, 1j], (FRONTAL_POINTS - target) @ [1, 1j]
    factor = np.vdot(z, w) / np.vdot(z, z)
    return similarity(float(-np.angle(factor)), float(abs(factor)), source, target)


def distance_from_template(five_points: np.ndarray) -> float:
    """How far aligning a 112×112 image by these points would move them, on average."""
    aligned = move_points(five_points, arcface_alignment(five_points))
    return float(np.linalg.norm(aligned - five_points, axis=1).mean())


def alignment(name: str, five_points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return paper_alignment(landmarks) if name == "paper" else arcface_alignment(five_points)
