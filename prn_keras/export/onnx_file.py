"""Writing and running an ONNX file. A model's description goes in its metadata, as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lazy_loader
import numpy as np
import onnxruntime

from data_tools.errors import InputError
from data_tools.writing import written_aside

onnx = lazy_loader.load("onnx")  # a tenth of a second that running a model doesn't need


def write_onnx(model: bytes, description: Mapping[str, Any], file: Path) -> None:
    described = onnx.load_from_string(model)
    onnx.helper.set_model_props(described, {k: json.dumps(v) for k, v in description.items()})
    with written_aside(file) as aside:
        aside.write_bytes(described.SerializeToString())


def onnx_session(file: Path, contents: bytes | None = None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Idle threads would otherwise spin on the cores that detection needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(contents or file, options)
    except Exception as error:  # its exceptions have no common class
        raise InputError(f"{file}: not a whole ONNX file") from error


def run_onnx(session: onnxruntime.InferenceSession, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
    """Inputs that the network doesn't take are left out."""
    taken = {each.name: inputs[each.name] for each in session.get_inputs()}
    return session.run(["embedding"], taken)[0]
