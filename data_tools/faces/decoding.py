"""Photos as RGB arrays, and the encoding of aligned crops."""

from pathlib import Path

import cv2
import numpy as np

from data_tools.environment import MAX_PHOTO_PIXELS
from data_tools.errors import InputError

JPEG_QUALITY = 95


class UnreadablePhoto(InputError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


def read_photo(path: Path) -> np.ndarray:
    try:
        return decode_photo(path.read_bytes(), path)
    except OSError as error:
        raise UnreadablePhoto(path, f"unreadable: {error.strerror}") from error


def decode_photo(encoded: bytes, path: Path) -> np.ndarray:
    """Upright H×W×3 uint8 RGB. `imdecode` is used because `imread` accepts truncated JPEGs."""
    try:
        photo = cv2.imdecode(np.frombuffer(encoded or b" ", np.uint8), cv2.IMREAD_COLOR_RGB)
    except cv2.error as error:
        reason = f"unreadable: damaged, or over {MAX_PHOTO_PIXELS // 10**6} megapixels"
        raise UnreadablePhoto(path, reason) from error
    if photo is None and path.suffix.lower() in (".heic", ".heif"):
        raise UnreadablePhoto(path, "unreadable: convert HEIC photos to JPEG")
    if photo is None:
        raise UnreadablePhoto(path, "unreadable: empty, truncated or not an image")
    return photo


def encode_crop(crop: np.ndarray) -> bytes:
    bgr = cv2.cvtColor(crop, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def decode_crop(jpeg: bytes) -> np.ndarray:
    crop = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
    if crop is None:
        raise InputError("a stored face is damaged; prepare the photos again into a new folder")
    return crop
