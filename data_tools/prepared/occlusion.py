"""Painted masks, sunglasses and blocks, placed by a crop's 68 landmarks."""

import cv2
import numpy as np

LOWER_JAW, NOSE_BRIDGE = slice(2, 15), (28, 29)
EYES = slice(36, 42), slice(42, 48)
MASK_COLOURS = np.array([[235, 235, 235], [150, 190, 225], [30, 30, 35]])  # white, surgical, black


def occlude(image: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two faces in five get a mask, two sunglasses, and one a block."""
    painters = mask, sunglasses, block
    return painters[rng.choice(3, p=[0.4, 0.4, 0.2])](image, landmarks, rng)


def mask(image: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From the bridge of the nose to the chin. One in four is cloth of any colour."""
    outline = np.vstack([landmarks[LOWER_JAW], landmarks[rng.choice(NOSE_BRIDGE)]])
    covered = np.zeros(image.shape[:2], np.uint8)
    cv2.fillConvexPoly(covered, cv2.convexHull(outline.round().astype(np.int32)), 1)
    colour = rng.choice([*MASK_COLOURS, rng.integers(0, 256, 3)])
    return _painted(image, covered, colour, rng)


def sunglasses(image: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sized by the eyes' height above the chin, which a turn of the head does not shorten."""
    centres = np.array([landmarks[eye].mean(axis=0) for eye in EYES])
    face_height = np.linalg.norm(landmarks[8] - centres.mean(axis=0))
    axes = (face_height * rng.uniform([0.2, 0.14], [0.27, 0.21])).round().astype(int).tolist()
    left, right = centres.round().astype(int).tolist()
    covered = np.zeros(image.shape[:2], np.uint8)
    for centre in (left, right):
        cv2.ellipse(covered, centre, axes, 0, 0, 360, 1, cv2.FILLED)
    cv2.line(covered, left, right, 1, 2)
    return _painted(image, covered, rng.integers(0, 50, 3), rng)


def block(image: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A rectangle of any colour, centred on one landmark."""
    centre, reach = rng.choice(landmarks), len(image) * rng.uniform(0.1, 0.22, 2)
    corners = np.array([centre - reach, centre + reach]).round().astype(int).tolist()
    covered = np.zeros(image.shape[:2], np.uint8)
    cv2.rectangle(covered, corners[0], corners[1], 1, cv2.FILLED)
    return _painted(image, covered, rng.integers(0, 256, 3), rng)


def _painted(
    image: np.ndarray, covered: np.ndarray, colour: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The image with the `covered` part painted over, in uneven light and with a soft edge."""
    light = cv2.resize(rng.uniform(0.75, 1.1, (6, 4)), image.shape[1::-1])
    paint = np.clip(light[..., None] * colour, 0, 255).astype(np.uint8)
    weight = cv2.blur(covered.astype(np.float32), (3, 3))
    return cv2.blendLinear(paint, image, weight, 1 - weight)
