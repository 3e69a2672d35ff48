"""Roll, yaw and pitch from five points: sections A.1 and A.2 of the orientation supplement."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from data_tools.errors import InputError
from data_tools.faces.geometry import move_points, similarity


class Pose(NamedTuple):
    """Three angles of a face, in degrees."""

    roll: float
    yaw: float
    pitch: float


def estimate_pose(points: ArrayLike) -> Pose:
    """The supplement's pose of a face from 5×2 points (x, y), each number within ±90.

    The points are the image-left eye, the image-right eye, the nose, and the image-left and
    image-right mouth corners. Roll is positive clockwise in the image, yaw when the nose points to
    the image's left, and pitch when it points up. Yaw and pitch are ratios of distances, not the
    head's own angles, which are a `Face`'s `head_pose`.

    >>> estimate_pose([[30, 40], [70, 40], [40, 60], [30, 80], [70, 80]])
    Pose(roll=0.0, yaw=45.0, pitch=0.0)
    """
    points = np.asarray(points, dtype=np.float64)
    if points.shape != (5, 2):
        raise InputError(f"pose needs 5×2 points, not an array of shape {points.shape}")
    if not np.isfinite(points).all():
        raise InputError("pose needs finite points")

    dx, dy = points[1] - points[0]
    roll = np.arctan(dy / max(dx, 1))  # Eq. 1 to 3
    # Eq. 4 to 7. Only differences are used below, so the centre of the rotation has no effect.
    x, y = move_points(points, similarity(roll, 1, points[2], np.zeros(2))).T

    # Eq. 8, with the nose where the supplement misprints an eye.
    yaw = _angle((x[1] + x[4]) / 2 - x[2], (x[1] - x[0] + x[4] - x[3]) / 2)
    pitch = _angle((y[3] + y[4]) / 2 - y[2], (y[3] - y[0] + y[4] - y[1]) / 2)
    return Pose(float(np.degrees(roll)), yaw, pitch)


def _angle(nose_to_edge: float, span: float) -> float:
    """0° with the nose halfway along the span, and ±90° at its ends or beyond."""
    off_centre = nose_to_edge - span / 2
    return float(np.clip(180 * off_centre / max(span, 1e-6), -90, 90))
