"""Low-resolution augmentation: A.3 of the orientation supplement."""

import cv2
import numpy as np

SMALLEST_SCALE = 0.2
# OpenCV's plain "nearest" shifts the image by half a pixel, which is up to 2.5 once scaled back.
INTERPOLATIONS = (
    cv2.INTER_NEAREST_EXACT,
    cv2.INTER_LINEAR,
    cv2.INTER_CUBIC,
    cv2.INTER_AREA,
    cv2.INTER_LANCZOS4,
)


def low_resolution(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Down to 20–100% and up again, each way by a random interpolation. The face stays in place."""
    size = np.array(image.shape[1::-1])
    reduced = np.maximum(1, np.round(size * rng.uniform(SMALLEST_SCALE, 1))).astype(int)
    down, up = rng.choice(INTERPOLATIONS, 2)
    small = cv2.resize(image, tuple(reduced), interpolation=down)
    return cv2.resize(small, tuple(size), interpolation=up)
