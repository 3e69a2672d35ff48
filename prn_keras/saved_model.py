"""Writing a model as a TensorFlow SavedModel, and embedding faces with one."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from data_tools.environment import copies_to_run
from data_tools.errors import InputError
from data_tools.faces import Face

if TYPE_CHECKING:
    import keras

SIGNATURES = {"embedding": "serving_default", "relational": "relational"}


def export_saved_model(model: "keras.Model", folder: Path) -> None:
    """`serving_default` gives the embedding. For B and C, `relational` gives the PRN's output."""
    for layer in model._flatten_layers():
        if hasattr(layer, "use_cudnn"):
            layer.use_cudnn = False  # a cuDNN op would tie the export to a GPU (keras#18504)
    parts = {layer.name: layer for layer in model.layers}

    def embedding(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"embedding": model(list(inputs) if len(inputs) > 1 else inputs[0], training=False)}

    def relational(image: tf.Tensor, landmarks: tf.Tensor) -> dict[str, tf.Tensor]:
        inputs = [parts["backbone"](image, training=False), landmarks]
        if "identity_state" in parts:
            inputs.append(parts["identity_state"](inputs, training=False))
        return {"embedding": tf.math.l2_normalize(parts["prn"](inputs, training=False), axis=1)}

    specs = [tf.TensorSpec(x.shape, tf.float32, x.name) for x in model.inputs]
    signatures = {SIGNATURES["embedding"]: tf.function(embedding, specs, autograph=False)}
    if "prn" in parts:
        signatures[SIGNATURES["relational"]] = tf.function(relational, specs, autograph=False)
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    tf.saved_model.save(module, str(folder), signatures)


class SavedModel:
    """One signature of a reloaded SavedModel."""

    def __init__(self, folder: Path, feature: str = "embedding") -> None:
        try:
            self._loaded = tf.saved_model.load(str(folder))  # it owns the signature's variables
        except Exception as error:  # a cut file raises anything from IndexError to OpError
            raise InputError(f"{folder}: the SavedModel is damaged or incomplete") from error
        self._signature = self._loaded.signatures[SIGNATURES[feature]]

    def embed_arrays(self, image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        inputs = {"image": image, "landmarks": landmarks}
        wanted = self._signature.structured_input_signature[1]
        copies = copies_to_run(len(image))
        outputs = self._signature(**{name: inputs[name].repeat(copies, axis=0) for name in wanted})
        return outputs["embedding"].numpy()[::copies]

    def embed_faces(self, faces: Sequence[Face]) -> np.ndarray:
        image = np.stack([face.image for face in faces]).astype(np.float32) / 255
        return self.embed_arrays(image, np.stack([face.landmarks for face in faces]))
