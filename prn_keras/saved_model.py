"""Running a reloaded SavedModel."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_tools.environment import copies_to_run
from data_tools.errors import InputError
from data_tools.faces import Face
from data_tools.landmarks import mirror_points

SIGNATURES = {"embedding": "serving_default", "relational": "relational"}


class SavedModel:
    """`feature` chooses the embedding, which has `size` numbers.

    With `mirror`, `embed_faces` averages each face's embedding with its mirror image's.
    """

    def __init__(self, folder: Path, feature: str = "embedding", mirror: bool = False) -> None:
        try:
            self._loaded = tf.saved_model.load(str(folder))  # it owns the signature's variables
        except Exception as error:  # a cut file raises anything from IndexError to OpError
            raise InputError(f"{folder}: the SavedModel is damaged or incomplete") from error
        self._name, self._mirror = SIGNATURES[feature], mirror
        outputs = self._loaded.signatures[self._name].structured_outputs
        self.size: int = outputs["embedding"].shape[-1]

    def run(self, signature: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Inputs that the signature doesn't take are left out."""
        function = self._loaded.signatures[signature]
        outputs = function(
            **{name: inputs[name] for name in function.structured_input_signature[1]}
        )
        return {name: values.numpy() for name, values in outputs.items()}

    def embed_arrays(self, image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        copies = copies_to_run(len(image))
        image, landmarks = image.repeat(copies, axis=0), landmarks.repeat(copies, axis=0)
        return self.run(self._name, image=image, landmarks=landmarks)["embedding"][::copies]

    def embed_faces(self, faces: Sequence[Face]) -> np.ndarray:
        image = np.stack([face.image for face in faces]).astype(np.float32) / 255
        landmarks = np.stack([face.landmarks for face in faces])
        rows = self.embed_arrays(image, landmarks)
        if self._mirror:
            rows += self.embed_arrays(image[:, :, ::-1], mirror_points(landmarks, image.shape[2]))
            rows = tf.math.l2_normalize(rows, axis=1).numpy()
        return rows
