"""`export`: a run's model, to hand to someone else."""

import shutil
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from data_tools.errors import InputError
from data_tools.writing import check_new_folder, written_aside
from prn_keras.export.onnx_file import write_onnx
from prn_keras.inference.networks import SavedModel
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
    check_new_folder(out)
    if format == "onnx" and out.is_dir():
        raise InputError(f"{out}: is a folder; name the .onnx file to write")
    if out.resolve().is_relative_to(saved_model.resolve()):
        raise InputError(f"{out}: is inside the model that it would copy")
    if format == "onnx" and not find_spec("tf2onnx"):
        raise InputError('ONNX needs the onnx extra: pip install ".[onnx]" in the checkout')

    if format == "savedmodel":
        SavedModel(saved_model).signatures()  # a damaged one is refused
        with written_aside(out) as aside:
            shutil.copytree(saved_model, aside)
    else:
        from prn_keras.export.onnx import as_onnx
        from prn_keras.models.loading import load_face_model

        write_onnx(as_onnx(load_face_model(run)), stored_fields(description), out)
