"""`export`: a run's model, to hand to someone else."""

import shutil
import tempfile
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from data_tools.errors import InputError
from prn_keras.runs.description import stored_fields
from prn_keras.runs.folder import find_saved_model, finished_run


def export_model(
    run: str | PathLike[str], out: str | PathLike[str], format: str = "savedmodel"
) -> None:
    """Write a finished run's model to `out`: a "savedmodel" folder or an "onnx" file.

    How faces are prepared, and the threshold, go with it. `out` must be new.
    """
    run, out = Path(run), Path(out)
    if format not in ("savedmodel", "onnx"):
        raise InputError(f"no format {format!r}; choose savedmodel or onnx")
    finished_run(run)
    saved_model, description = find_saved_model(run)
    if out.exists() and not (format == "savedmodel" and out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out}: already exists, and is not overwritten")
    if out.resolve().is_relative_to(saved_model.resolve()):
        raise InputError(f"{out}: is inside the model that it would copy")
    if format == "onnx" and not find_spec("tf2onnx"):
        raise InputError('ONNX needs the onnx extra: pip install ".[onnx]" in the checkout')

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
        aside = Path(scratch, "model")
        if format == "savedmodel":
            shutil.copytree(saved_model, aside)
        else:
            from prn_keras.export.onnx import export_onnx
            from prn_keras.models.loading import load_face_model

            export_onnx(load_face_model(run), stored_fields(description), aside)
        aside.replace(out)
