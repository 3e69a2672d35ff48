"""Embedding with many models on one frozen backbone, which then sees each face only once."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import prn_keras
from data_tools import Face, InputError
from data_tools.landmarks import mirror_points
from data_tools.progress import progress
from prn_keras.evaluation.embedder import BATCH_SIZE
from prn_keras.evaluation.metrics import unit_rows


class SharedBackbone:
    """Keeps up to `cache_gb` of the maps of model A's `run`."""

    def __init__(self, run: Path, cache_gb: float) -> None:
        backbone = prn_keras.load_model(run).get_layer("backbone")
        self._forward = tf.function(backbone, [tf.TensorSpec(backbone.input_shape)])
        self._size, self._most_bytes = backbone.input_shape[1], cache_gb * 1e9
        self._run, self._weights = run, backbone.get_weights()
        self._kept: dict[bytes, np.ndarray] = {}

    def embed(self, run: Path, faces: Sequence[Face], feature: str = "embedding") -> np.ndarray:
        """As `scoring.embed`, for a `run` on this backbone or on its map averaged into one cell."""
        model = prn_keras.load_model(run)
        if not all(map(np.array_equal, model.get_layer("backbone").get_weights(), self._weights)):
            raise InputError(f"{run}: is not on the backbone of {self._run}; delete it to redo it")
        head, rows = _head(model, feature), []
        starts = range(0, len(faces), BATCH_SIZE)
        for start in progress(starts, len(starts), "Embedding", "batch"):
            batch = faces[start : start + BATCH_SIZE]
            maps, points = self._maps(batch), np.stack([face.landmarks for face in batch])
            plain = head(maps[:, 0], points).numpy()
            mirrored = head(maps[:, 1], mirror_points(points, self._size)).numpy()
            rows.append(unit_rows(unit_rows(plain) + unit_rows(mirrored)))
        return np.concatenate(rows)

    def _maps(self, faces: Sequence[Face]) -> np.ndarray:
        """(faces, 2, rows, columns, channels): of each face, and of its mirror image."""
        if all(face.jpeg in self._kept for face in faces):
            return np.stack([self._kept[face.jpeg] for face in faces])
        images = np.stack([face.image for face in faces]).astype(np.float32) / 255
        both = self._forward(np.concatenate([images, images[:, :, ::-1]])).numpy()
        maps = np.stack(np.split(both, 2), axis=1)
        if (len(self._kept) + len(faces)) * maps[0].nbytes <= self._most_bytes:
            self._kept.update(zip([face.jpeg for face in faces], maps, strict=True))
        return maps


def _head(model: keras.Model, feature: str) -> Callable[[np.ndarray, np.ndarray], Any]:
    """What follows the backbone."""
    parts = {layer.name: layer for layer in model.layers}

    def run(feature_map: Any, landmarks: Any) -> Any:
        if "prn" not in parts:
            return tf.reduce_mean(feature_map, (1, 2))
        if parts["backbone"].output_shape[1] == 1:
            feature_map = tf.reduce_mean(feature_map, (1, 2), keepdims=True)
        inputs = [feature_map, landmarks]
        state = [parts["identity_state"](inputs)] if "identity_state" in parts else []
        relational = parts["prn"](inputs + state)
        return relational if feature == "relational" else parts["fusion"]([feature_map, relational])

    return tf.function(run, autograph=False, reduce_retracing=True)
