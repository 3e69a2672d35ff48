"""MTCNN (Zhang et al. 2016), made fast: the `mtcnn` package's networks, compiled, on batches.

The cascade is ours, since the package's sorts let the batch decide between equal scores. A row of
`boxes` is: canvas, left, top, right, bottom, score, and at the end five x and five y.
"""

import io
from collections.abc import Callable, Sequence
from importlib.resources import files

import joblib
import numpy as np
import tensorflow as tf
from mtcnn.network.onet import ONet
from mtcnn.network.pnet import PNet
from mtcnn.network.rnet import RNet
from mtcnn.utils import bboxes, images, landmarks

from data_tools.environment import never_alone, use_tensorflow
from data_tools.faces.geometry import Detection

CANVAS, CORNERS, SCORE = 0, slice(1, 5), 5
SMALLEST_FACE, PYRAMID_STEP = 20, 0.709
CELL_PIXELS, CELL_STRIDE = 12, 2  # of the first network's windows
PNET_SCORE, RNET_SCORE, ONET_SCORE = 0.6, 0.7, 0.8
OVERLAP_IN_A_LEVEL, OVERLAP = 0.5, 0.7


class Mtcnn:
    def __init__(self, model_file: None = None) -> None:
        self._pnet = _compiled(PNet, "pnet", None)
        self._rnet = _compiled(RNet, "rnet", 24)
        self._onet = _compiled(ONet, "onet", 48)

    def find(self, canvases: Sequence[np.ndarray]) -> list[list[Detection]]:
        use_tensorflow()
        batch = images.normalize_images(never_alone(np.stack(canvases).astype(np.float32)))
        with tf.device("CPU:0"):
            batch = tf.constant(batch)
            boxes = self._propose(batch)
            if len(boxes):
                boxes = self._refine(batch, boxes)
            if len(boxes):
                boxes = self._add_points(batch, boxes)
        faces: list[list[Detection]] = [[] for _ in canvases]
        for row in boxes[boxes[:, CANVAS] < len(canvases)]:
            box = row[CORNERS].reshape(2, 2)
            points = row[SCORE + 1 :].reshape(2, 5).T + 0.5
            faces[int(row[CANVAS])].append(Detection(box, points, float(row[SCORE])))
        return faces

    def _propose(self, batch: tf.Tensor) -> np.ndarray:
        side, levels = batch.shape[1], []
        for scale in images.build_scale_pyramid(side, side, SMALLEST_FACE, PYRAMID_STEP):
            offsets, scores = self._pnet(images.scale_images(batch, scale))
            boxes = _likely_windows(offsets.numpy(), scores.numpy()[..., 1])
            boxes[:, CORNERS] /= scale
            levels.append(_without_overlaps(boxes, OVERLAP_IN_A_LEVEL))
        return bboxes.resize_to_square(_without_overlaps(np.concatenate(levels), OVERLAP))

    def _refine(self, batch: tf.Tensor, boxes: np.ndarray) -> np.ndarray:
        offsets, scores = self._rnet(images.extract_patches(batch, boxes, (24, 24)))
        boxes = bboxes.adjust_bboxes(bboxes.replace_confidence(boxes, scores), offsets)
        boxes = boxes[boxes[:, SCORE] > RNET_SCORE]
        return bboxes.resize_to_square(_without_overlaps(boxes, OVERLAP))

    def _add_points(self, batch: tf.Tensor, boxes: np.ndarray) -> np.ndarray:
        offsets, points, scores = self._onet(images.extract_patches(batch, boxes, (48, 48)))
        points = landmarks.adjust_landmarks(points, boxes)
        boxes = bboxes.adjust_bboxes(bboxes.replace_confidence(boxes, scores), offsets)
        boxes = np.column_stack([boxes, points])
        return _without_overlaps(boxes[boxes[:, SCORE] > ONET_SCORE], OVERLAP, "min")


def _compiled(network_type: type, name: str, side: int | None) -> Callable:
    """Eager Keras calls are nine tenths of mtcnn's time."""
    network = network_type()
    network.build()
    # mtcnn's own loader looks in the working directory first, and is noisy from Python 3.13 on.
    weights = (files("mtcnn.assets.weights") / f"{name}.lz4").read_bytes()
    network.set_weights(joblib.load(io.BytesIO(weights)))
    signature = [tf.TensorSpec((None, side, side, 3))]
    return tf.function(network, input_signature=signature, autograph=False)


def _likely_windows(offsets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The first network's windows that may hold a face, moved by their offsets."""
    is_likely = scores > PNET_SCORE
    canvas, row, column = np.nonzero(is_likely)
    windows = CELL_STRIDE * np.column_stack([column, row, column, row])
    windows += [1, 1, CELL_PIXELS, CELL_PIXELS]
    corners = windows + offsets[is_likely].astype(float) * (CELL_PIXELS - 1)
    return np.column_stack([canvas, corners, scores[is_likely]])


def _without_overlaps(boxes: np.ndarray, overlap: float, method: str = "union") -> np.ndarray:
    """Non-maximum suppression. Clear faces tie at a score of 1, so the sort must be stable."""
    ranked = boxes[np.argsort(-boxes[:, SCORE], kind="stable")]
    return bboxes.smart_nms_from_bboxes(ranked, overlap, method=method, initial_sort=False)
