"""Similarity transforms of points and photos.

Points are (x, y) in pixels from the photo's top-left corner, so the first pixel's centre is
(0.5, 0.5) and a mirror maps x to width − x. A transform is a 2×3 matrix.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np


@dataclass(frozen=True)
class Detection:
    """`box` is the 2×2 top-left and bottom-right corners; `points` is the 5×2 points.

    `turn` is the degrees clockwise by which the photo had been turned from upright.
    """

    box: np.ndarray
    points: np.ndarray
    score: float = 1.0
    turn: int = 0

    @property
    def side(self) -> float:
        return float(np.max(self.box[1] - self.box[0]))

    def moved(self, shift: np.ndarray) -> "Detection":
        return replace(self, box=self.box + shift, points=self.points + shift)

    def is_centred_in(self, box: np.ndarray) -> bool:
        centre = self.box.mean(axis=0)
        return bool(np.all((box[0] <= centre) & (centre <= box[1])))


def similarity(angle: float, scale: float, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Undo a roll of `angle` radians, scale, and put the point `source` at `target`."""
    cos, sin = np.cos(angle), np.sin(angle)
    linear = scale * np.array([[cos, sin], [-sin, cos]])
    return np.column_stack([linear, target - linear @ source])


def invert(transform: np.ndarray) -> np.ndarray:
    return cv2.invertAffineTransform(transform)


def move_points(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    return points @ transform[:, :2].T + transform[:, 2]


def warp_photo(photo: np.ndarray, transform: np.ndarray, size: int) -> np.ndarray:
    """A size×size crop, black where the photo ends."""
    linear, shift = transform[:, :2], transform[:, 2]
    scale = np.hypot(*linear[0])
    if scale < 0.7:
        # Bilinear sampling alone would alias, so average down to the target scale first.
        shape = np.array(photo.shape[1::-1])
        reduced = np.maximum(1, np.round(shape * scale)).astype(int)
        photo = cv2.resize(photo, tuple(reduced), interpolation=cv2.INTER_AREA)
        linear = linear * (shape / reduced)
    # OpenCV counts from the first pixel's centre.
    shift = shift + linear @ np.full(2, 0.5) - 0.5
    return cv2.warpAffine(photo, np.column_stack([linear, shift]), (size, size))
