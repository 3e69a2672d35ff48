"""The `mesh` landmarker: Google's face mesh (Apache-2.0), read out at the 68 iBUG points."""

import shutil
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pooch

from data_tools.errors import InputError
from data_tools.faces.geometry import Detection, invert, move_points, similarity, warp_photo
from data_tools.faces.landmarks import axis_roll

URL = (
    "https://storage.googleapis.com/mediapipe-assets/face_landmark.tflite"
    "?generation=1676316347980492"
)
SHA256 = "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814"
INPUT_SIZE = 192
CROP_TO_BOX = 1.4

# The mesh's vertices nearest the 68 iBUG points, measured on LFPW's training set.
VERTICES = [
    127, 227, 177, 215, 172, 136, 149, 148, 152, 377, 378, 365, 397, 435, 401, 447, 356,
    70, 63, 105, 66, 55, 285, 296, 334, 293, 300,
    168, 197, 5, 4, 75, 97, 2, 326, 305,
    7, 159, 158, 155, 153, 144, 382, 385, 386, 249, 373, 380,
    61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181,
    77, 38, 13, 268, 307, 317, 14, 87,
]  # fmt: skip
# Those whose means are the eyes, the nose and the mouth's corners.
FIVE_POINTS = [[33, 133, 145, 159], [263, 362, 374, 386], [1], [61], [291]]


def mesh_model_file(given: Path | None = None) -> Path:
    """The checked model in the user's cache, copied from `given` or else downloaded once.

    Caching a given file lets later commands, such as scoring the trained model, find it offline.
    """
    if given is not None and pooch.file_hash(str(given)) != SHA256:
        raise InputError(f"{given}: not the face mesh model (its SHA-256 should be {SHA256})")
    copy = None if given is None else lambda _url, target, _pooch: shutil.copyfile(given, target)
    pooch.get_logger().setLevel("WARNING")
    try:
        cache = pooch.os_cache("prn-keras")
        return Path(pooch.retrieve(URL, SHA256, "face_landmark.tflite", cache, downloader=copy))
    except (OSError, ValueError) as error:
        raise InputError(
            f"could not get the face mesh ({type(error).__name__}); "
            f"download {URL} and pass it as --mesh-model"
        ) from error


def mesh_landmarks(
    photo: np.ndarray, found: Detection, model_file: Path
) -> tuple[np.ndarray, np.ndarray]:
    roll = axis_roll(found.points[:2].mean(axis=0), found.points[3:].mean(axis=0))
    scale = INPUT_SIZE / (CROP_TO_BOX * found.side)
    to_crop = similarity(roll, scale, found.box.mean(axis=0), np.full(2, INPUT_SIZE / 2))
    network = _network(str(model_file))
    network.setInput(cv2.dnn.blobFromImage(warp_photo(photo, to_crop, INPUT_SIZE), 1 / 255))
    outputs = network.forward(network.getUnconnectedOutLayersNames())
    vertices = max(outputs, key=np.size).reshape(-1, 3)  # the other output is one score
    in_photo = move_points(vertices[:, :2], invert(to_crop))
    return in_photo[VERTICES], np.array([in_photo[each].mean(axis=0) for each in FIVE_POINTS])


_network = cache(cv2.dnn.readNetFromTFLite)
