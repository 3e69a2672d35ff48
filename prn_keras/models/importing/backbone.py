"""A pretrained face network as a backbone, with its own embedding as the global feature."""

from pathlib import Path
from typing import Any

import cv2
import keras
import numpy as np
from keras import layers, ops

from data_tools.errors import InputError
from data_tools.faces.alignment import CROP_SIZES
from prn_keras.models.backbones.contract import Backbone
from prn_keras.models.blocks import image_input
from prn_keras.models.face_model import FaceModel, is_face_model
from prn_keras.models.importing.onnx_graph import OnnxNetwork
from prn_keras.models.loading import load_model
from prn_keras.models.walking import replay

TOLERANCE = 1e-3  # of an embedding's length


class KerasNetwork:
    """A `.keras` file, with the interface of `OnnxNetwork`."""

    def __init__(self, file: Path) -> None:
        self._model = load_model(file)
        if is_face_model(self._model):
            if (ours := FaceModel.from_keras(self._model)).kind != "A":
                raise InputError(f"is a model {ours.kind}; give its run to --backbone or --init")
            image = ours.inputs()["image"]
            self._model = keras.Model(image, list(ours.backbone(image)))
        if len(self._model.inputs) != 1:
            raise InputError(f"not a face embedder: {len(self._model.inputs)} inputs")
        self.shape = self._model.inputs[0].shape[1:]

    def rebuild(self, image: Any) -> tuple[dict[str, Any], Any]:
        """Every layer's first output by the layer's name, and the network's last output."""
        tensors = {}

        def follow(layer: Any, *args: Any, **kwargs: Any) -> Any:
            tensors[layer.name] = keras.tree.flatten(outputs := layer(*args, **kwargs))[0]
            return outputs

        return tensors, replay(self._model, image, follow)[-1]

    def run(self, images: np.ndarray) -> np.ndarray:
        return ops.convert_to_numpy(keras.tree.flatten(self._model(images))[-1]).reshape(
            len(images), -1
        )


def imported_backbone(
    file: Path, scaling: tuple, bgr: bool, map_name: str | None
) -> tuple[Backbone, str]:
    """And the name of its map. `scaling` takes RGB in 0..1 to what the network expects."""
    source = KerasNetwork(file) if file.suffix.lower() == ".keras" else OnnxNetwork(file)
    size = next((side for side in source.shape[:2] if side), CROP_SIZES["arcface"])
    if size not in CROP_SIZES.values() or source.shape not in ((size, size, 3), (None, None, 3)):
        found = "×".join(str(side or "any") for side in source.shape)
        raise InputError(f"not a face embedder for 112×112×3 or 140×140×3 crops: it takes {found}")

    scaled = keras.Input((size, size, 3))
    tensors, embedding = source.rebuild(scaled)
    if set(embedding.shape[1:-1]) - {1}:
        raise InputError(f"not a face embedder: it gives {embedding.shape[1:]}, not a vector")
    maps = {
        n: x for n, x in tensors.items() if len(x.shape) == 4 and x.shape[1] > 1 and x is not scaled
    }
    if not maps:
        raise InputError("not a convolutional network: it has no feature map")
    if (map_name := map_name or list(maps)[-1]) not in maps:
        last = {x.shape[1]: f"{name} ({x.shape[1]}×{x.shape[2]})" for name, x in maps.items()}
        raise InputError(
            f"has no map {map_name!r}; the last of each size: {', '.join(last.values())}"
        )
    vector = layers.Flatten()(embedding) if len(embedding.shape) > 2 else embedding
    backbone = Backbone(_with_scaling(keras.Model(scaled, [maps[map_name], vector]), scaling, bgr))
    _check(backbone, source, scaling, bgr)
    return backbone, map_name


def _with_scaling(network: keras.Model, scaling: tuple, bgr: bool) -> keras.Model:
    """One flat model, so that its batch normalisations can be folded on export."""
    scale, image = (
        layers.Rescaling(*scaling, name="input_scaling"),
        image_input(network.input_shape[1]),
    )
    scaled = ops.flip(scale(image), axis=-1) if bgr else scale(image)

    def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
        return layer(
            *keras.tree.map_structure(lambda x: scaled if x is image else x, args), **kwargs
        )

    return keras.Model(image, replay(network, image, call), name="backbone")


def _check(backbone: Backbone, source: Any, scaling: tuple, bgr: bool) -> None:
    """On blotches and on noise."""
    rng, size = np.random.default_rng(0), (backbone.size,) * 2
    images = np.stack(
        [cv2.resize(rng.random((n, n, 3), np.float32), size) for n in (4, 12, 40, 112)]
    )
    scaled = (images * scaling[0] + scaling[1]).astype(np.float32)
    expected = source.run(scaled[..., ::-1].copy() if bgr else scaled)
    found = ops.convert_to_numpy(backbone(images)[1])
    gap = np.max(np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1))
    if not gap <= TOLERANCE:
        raise InputError(
            f"its Keras layers and the original disagree, by {gap:.2g} of an embedding"
        )
