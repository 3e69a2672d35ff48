"""Writing and running an ONNX file. A model's description goes in its metadata, as JSON."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import lazy_loader
import loky
import numpy as np
import onnxruntime

from data_tools.errors import InputError
from data_tools.writing import written_aside

onnx = lazy_loader.load("onnx")  # a tenth of a second that running a model doesn't need

# A small network is quickest on a few faces, whose maps stay in the processor's cache. A large one
# gains more from reading its weights once for many.
SMALL_BYTES, FACES_AT_ONCE = 50e6, 4


def write_onnx(model: bytes, description: Mapping[str, Any], file: Path) -> None:
    described = onnx.load_from_string(model)
    onnx.helper.set_model_props(described, {k: json.dumps(v) for k, v in description.items()})
    with written_aside(file) as aside:
        aside.write_bytes(described.SerializeToString())


class OnnxNetwork:
    """In ONNX Runtime, on the CPU. `contents` are the file's, if they have been read."""

    def __init__(self, file: Path, contents: bytes | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = self._cores = loky.cpu_count()
        # Idle threads would otherwise spin on the cores that detection needs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(contents or file, options)
        except Exception as error:  # its exceptions have no common class
            raise InputError(f"{file}: not a whole ONNX file") from error
        self._is_small = (len(contents) if contents else file.stat().st_size) < SMALL_BYTES
        self.input_names = [each.name for each in self._session.get_inputs()]
        self.size: int = self._session.get_outputs()[0].shape[-1]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def embed(self, inputs: Mapping[str, np.ndarray], at_once: int | None = None) -> np.ndarray:
        """Its first output, for `at_once` faces at a time. It takes only the inputs it knows."""
        faces = len(inputs[self.input_names[0]])
        step = at_once or (FACES_AT_ONCE if self._is_small else faces)

        def run(start: int) -> np.ndarray:
            taken = {name: inputs[name][start : start + step] for name in self.input_names}
            return self._session.run(None, taken)[0]

        if faces <= step:
            return run(0)
        with ThreadPoolExecutor(self._cores) as threads:
            return np.concatenate(list(threads.map(run, range(0, faces, step))))
