"""Embedding with many models on one frozen backbone, which then sees each face only once."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_tools import Face, InputError
from data_tools.faces.face import face_inputs
from data_tools.faces.finder import Finder
from data_tools.faces.preparation import Preparation
from prn_keras.export.saved_model import traced
from prn_keras.inference.distances import unit_rows
from prn_keras.inference.embedder import Embedder
from prn_keras.models.loading import load_face_model


class SharedBackbone:
    """Keeps up to `cache_gb` of the outputs of the backbone of model A's `run`."""

    def __init__(self, run: Path, cache_gb: float) -> None:
        self._run, self._a, self._room = run, load_face_model(run), cache_gb * 1e9
        self._backbone = traced(partial(self._a, until="map"), self._a.inputs())
        self._kept: dict[bytes, dict[str, np.ndarray]] = {}

    def embed(self, run: Path, faces: Sequence[Face], feature: str = "embedding") -> np.ndarray:
        """As `scoring.embed`, for a `run` on this backbone or on its map averaged into one cell."""
        model = load_face_model(run)
        weights = (each.backbone.network.get_weights() for each in (model, self._a))
        if not all(map(np.array_equal, *weights)):
            raise InputError(f"{run}: is not on the backbone of {self._run}; delete it to redo it")
        head = tf.function(partial(model, until=feature), autograph=False, reduce_retracing=True)

        def network(inputs: dict[str, np.ndarray]) -> np.ndarray:
            given = self._outputs(inputs["image"]) | {"landmarks": inputs["landmarks"]}
            if model.backbone.map_shape[0] == 1:
                given["map"] = given["global"][:, None, None]
            return unit_rows(head(given)[feature].numpy())

        size = network(face_inputs(faces[:2])).shape[1]
        return Embedder(network, size, Finder.of(Preparation()), run, mirror=True).embed_faces(
            faces
        )

    def _outputs(self, image: np.ndarray) -> dict[str, np.ndarray]:
        if (outputs := self._kept.get(key := hashlib.sha1(image.data).digest())) is None:
            outputs = {n: x.numpy() for n, x in self._backbone(image).items() if n != "image"}
            self._room -= outputs["map"].nbytes
            if self._room >= 0:
                self._kept[key] = outputs
        return outputs
