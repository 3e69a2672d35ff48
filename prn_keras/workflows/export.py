"""`export`: a run's model, to hand to someone else."""

import shutil
import tempfile
from os import PathLike
from pathlib import Path

from data_tools.environment import use_tensorflow
from data_tools.errors import InputError
from data_tools.writing import check_new_folder, written_aside
from prn_keras.embedding.networks import OnnxModel, SavedModel
from prn_keras.export.onnx_file import write_onnx
from prn_keras.runs.description import stored_fields, write_description
from prn_keras.runs.folder import MODEL_DESCRIPTION, find_saved_model, finished_run
from prn_keras.runs.named_models import model_name
from prn_keras.scores.calibration import to_hand_on
from prn_keras.workflows.import_model import import_model


def export_model(
    run: str | PathLike[str], out: str | PathLike[str], format: str | None = None
) -> None:
    """Write the model of a finished run, or a named model, to `out`, which must be new.

    `format` is "onnx" if the name ends in .onnx, and else "savedmodel", a folder. How faces are
    prepared, and the calibration, go with it. It is put in place only once it has been loaded, and
    has given the embeddings of the run's Keras model.

    >>> export_model("runs/A", "A.onnx")
    """
    run, out = Path(run), Path(out)
    format = _format_of(out, format)
    check_new_folder(out)
    if format == "onnx" and out.is_dir():
        raise InputError(f"{out}: is a folder; name the .onnx file to write")
    if not model_name(run):
        _export_run(run, out, format)
        return
    with tempfile.TemporaryDirectory() as scratch:
        import_model(run, Path(scratch, "run"))
        _export_run(Path(scratch, "run"), out, format)


def _export_run(run: Path, out: Path, format: str) -> None:
    finished_run(run)
    saved_model, description = find_saved_model(run)
    if out.resolve().is_relative_to(saved_model.resolve()):
        raise InputError(f"{out}: is inside the model that it would copy")
    use_tensorflow()
    from prn_keras.export.checking import check_export, write_errors
    from prn_keras.models.loading import load_face_model

    model, description = load_face_model(run), to_hand_on(description)
    with written_aside(out) as aside, write_errors():
        if format == "onnx":
            from prn_keras.export.onnx import as_onnx

            write_onnx(as_onnx(model), stored_fields(description), aside)
            check_export(model, lambda inputs: OnnxModel(aside).embed(inputs), out)
        else:
            _copy_network(saved_model, aside)
            write_description(aside / MODEL_DESCRIPTION, stored_fields(description))
            copy = SavedModel(aside)
            try:
                copy.signatures()
            except InputError as error:
                raise InputError(f"{saved_model}: is damaged or incomplete") from error
            check_export(model, copy.embed, out)


def _format_of(out: Path, given: str | None) -> str:
    """Every command tells an ONNX model by its name."""
    named = "onnx" if out.suffix.lower() == ".onnx" else "savedmodel"
    if given not in (None, "savedmodel", "onnx"):
        raise InputError(f"no format {given!r}; choose savedmodel or onnx")
    if given == "onnx" and named != "onnx":
        raise InputError(f"{out}: the name of an ONNX file must end in .onnx")
    if given == "savedmodel" and named != "savedmodel":
        raise InputError(f"{out}: a SavedModel is a folder, whose name must not end in .onnx")
    if out.suffix.lower() in (".keras", ".h5", ".tflite", ".pb"):
        raise InputError(f"{out}: no such format; name an .onnx file, or a SavedModel's folder")
    return named


def _copy_network(saved_model: Path, out: Path) -> None:
    """Copies all but the description, which in an old run lists the people trained on."""
    (out / "variables").mkdir(parents=True)
    for file in [*saved_model.glob("*.pb"), *saved_model.glob("variables/variables.*")]:
        shutil.copyfile(file, out / file.relative_to(saved_model))
