"""Running a reloaded SavedModel."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from data_tools.environment import never_alone
from data_tools.errors import InputError
from prn_keras.runs.folder import SIGNATURES


class SavedModel:
    """`feature` chooses what `embed` gives, which has `size` numbers."""

    def __init__(self, folder: Path, feature: str = "embedding") -> None:
        try:
            self._loaded = tf.saved_model.load(str(folder))  # it owns the signature's variables
        except Exception as error:  # a cut file raises anything from IndexError to OpError
            raise InputError(f"{folder}: the SavedModel is damaged or incomplete") from error
        self._name = SIGNATURES[feature]
        outputs = self._loaded.signatures[self._name].structured_outputs
        self.size: int = outputs["embedding"].shape[-1]

    def run(self, signature: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Inputs that the signature doesn't take are left out. A lone face may come back twice."""
        function = self._loaded.signatures[signature]
        taken = {name: never_alone(inputs[name]) for name in function.structured_input_signature[1]}
        return {name: values.numpy() for name, values in function(**taken).items()}

    def embed(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.run(self._name, inputs)["embedding"][: len(inputs["image"])]
