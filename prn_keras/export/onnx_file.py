"""An ONNX file with a model's description in its metadata, each value as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lazy_loader

from data_tools.writing import written_aside

onnx = lazy_loader.load("onnx")  # a tenth of a second that running a model doesn't need


def write_onnx(model: bytes, description: Mapping[str, Any], file: Path) -> None:
    described = onnx.load_from_string(model)
    onnx.helper.set_model_props(described, {k: json.dumps(v) for k, v in description.items()})
    with written_aside(file) as aside:
        aside.write_bytes(described.SerializeToString())
