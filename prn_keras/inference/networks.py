"""The two forms of a trained model, a SavedModel and an ONNX export, behind one interface.

Each has a `description`, which `store` changes. `embed` turns a batch into rows of `size` numbers.
"""

import json
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from data_tools.environment import never_alone, unpatterned, use_tensorflow
from data_tools.errors import InputError
from prn_keras.export.onnx_file import write_onnx
from prn_keras.runs.description import parse_description, stored_fields, write_description
from prn_keras.runs.folder import MODEL_DESCRIPTION, SIGNATURES, find_saved_model


def open_model(model: Path, feature: str = "embedding") -> "SavedModel | OnnxModel":
    """What a MODEL argument means. `feature` chooses what `embed` gives."""
    if feature not in SIGNATURES:
        raise InputError(f"no feature {feature!r}; choose {' or '.join(SIGNATURES)}")
    is_onnx = model.suffix.lower() == ".onnx" and not model.is_dir()
    return (OnnxModel if is_onnx else SavedModel)(model, feature)


class SavedModel:
    """TensorFlow is loaded when the model is first run."""

    def __init__(self, model: Path, feature: str = "embedding") -> None:
        self.path, self.description = find_saved_model(model)
        self._signature, self._lock = SIGNATURES[feature], threading.Lock()
        self._loaded: Any = None
        if feature == "relational" and self.description["model"] == "A":
            raise InputError(f"{model}: is a model A, which has no relations")

    @property
    def size(self) -> int:
        return self.signatures()[self._signature].structured_outputs["embedding"].shape[-1]

    def signatures(self) -> Any:
        use_tensorflow()
        with self._lock:
            self._loaded = self._loaded or self._load()  # it owns the signatures' variables
        return self._loaded.signatures

    def run(self, signature: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Inputs that the signature doesn't take are left out. A lone face may come back twice."""
        function = self.signatures()[signature]
        taken = {name: never_alone(inputs[name]) for name in function.structured_input_signature[1]}
        return {name: values.numpy() for name, values in function(**taken).items()}

    def embed(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.run(self._signature, inputs)["embedding"][: len(inputs["image"])]

    def store(self, changes: Mapping[str, Any]) -> None:
        self.description |= changes
        write_description(self.path / MODEL_DESCRIPTION, stored_fields(self.description))

    def _load(self) -> Any:
        import tensorflow as tf

        try:
            with unpatterned(self.path) as name:
                return tf.saved_model.load(name)
        except Exception as error:  # a cut file raises anything from IndexError to OpError
            raise InputError(f"{self.path}: the SavedModel is damaged or incomplete") from error


class OnnxModel:
    def __init__(self, file: Path, feature: str = "embedding") -> None:
        if feature != "embedding":
            raise InputError(f"{file}: an ONNX export gives only the embedding; use its run")
        if not file.is_file():
            raise InputError(f"{file}: no such file")
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Idle threads would otherwise spin on the cores that detection needs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self.path, self._session = file, onnxruntime.InferenceSession(file, options)
        except Exception as error:  # its exceptions have no common class
            raise InputError(f"{file}: not a whole ONNX file") from error
        if "format_version" not in (metadata := self._session.get_modelmeta().custom_metadata_map):
            raise InputError(
                f"{file}: is not from `prn export`; make a run of it with `prn import`"
            )
        self.description = parse_description(
            file, lambda: {k: json.loads(v) for k, v in metadata.items()}
        )
        self.size: int = self._session.get_outputs()[0].shape[-1]

    def embed(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        taken = {each.name: inputs[each.name] for each in self._session.get_inputs()}
        return self._session.run(["embedding"], taken)[0]

    def store(self, changes: Mapping[str, Any]) -> None:
        self.description |= changes
        write_onnx(self.path.read_bytes(), stored_fields(self.description), self.path)
