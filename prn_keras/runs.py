"""The run folder and the description that goes with a model. docs/formats.md lists their fields."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from data_tools.errors import InputError
from data_tools.faces import Preparation
from data_tools.folders import check_output_folder, written_aside

FORMAT_VERSION = 1
RUN_FILE, CONFIG_FILE, METRICS_FILE = "run.json", "config.toml", "metrics.csv"
KERAS_FILE, SAVED_MODEL = "model.keras", "saved_model"
MODEL_DESCRIPTION = "assets.extra/prn.json"  # TensorFlow leaves this folder to its users
MARGINS, CHECKPOINTS, TENSORBOARD = "margins", "checkpoints", "tensorboard"
EVALUATIONS, FIGURES_FILE = "evaluations", "figures.json"
STAGES = {
    "A": ("backbone",),
    "B": ("backbone", "prn", "fusion"),
    "C": ("backbone", "identity_state", "prn", "fusion"),
}
METRICS_COLUMNS = (
    "stage",
    "step",
    "loss",
    "classification",
    "triplet",
    "pairwise",
    "accuracy",
    "validation_accuracy",
    "learning_rate",
    "benchmark_accuracy",
    "benchmark_eer",
)


def write_description(file: Path, fields: dict[str, Any]) -> None:
    file.parent.mkdir(exist_ok=True)
    with written_aside(file) as aside:
        aside.write_text(json.dumps({"format_version": FORMAT_VERSION} | fields, indent=2) + "\n")


def read_description(file: Path) -> dict[str, Any]:
    try:
        fields = json.loads(file.read_bytes())
        if (version := fields["format_version"]) == FORMAT_VERSION:
            return fields | {"preparation": Preparation(fields["align"], fields["landmarks"])}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file}: damaged, or not written by prn-keras") from error
    raise InputError(f"{file}: format version {version} needs a newer prn-keras")


def stored_fields(description: dict[str, Any]) -> dict[str, Any]:
    """What `read_description` returned, as it is in the file."""
    return {name: value for name, value in description.items() if name != "preparation"}


def read_evaluation(file: Path) -> dict[str, Any] | None:
    """The figures that `evaluate` saved there, or None for any other file."""
    try:
        figures = json.loads(file.read_bytes())
        return (
            figures
            if figures["format_version"] == FORMAT_VERSION and figures["benchmark"]
            else None
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None


def is_finished(folder: Path) -> bool:
    return (folder / RUN_FILE).exists() and bool(
        read_description(folder / RUN_FILE).get("finished")
    )


def check_free_for_training(folder: Path) -> None:
    check_output_folder(folder, RUN_FILE, "run")
    if is_finished(folder):
        raise InputError(f"{folder}: holds a finished run, which is never overwritten")


def finished_run(folder: Path) -> dict[str, Any]:
    if not (folder / RUN_FILE).is_file():
        raise InputError(f"{folder}: not a run folder (no {RUN_FILE})")
    if not is_finished(folder):
        raise InputError(f"{folder}: this run has not finished training")
    return read_description(folder / RUN_FILE)


def find_saved_model(model: Path) -> tuple[Path, dict[str, Any]]:
    """The SavedModel that a MODEL argument means, a run's or itself, and its description."""
    if (model / RUN_FILE).exists():
        finished_run(model)
        model = model / SAVED_MODEL
    for part in ("saved_model.pb", "variables/variables.index", MODEL_DESCRIPTION):
        if not (model / part).is_file():
            raise InputError(f"{model}: not a run folder or a whole prn SavedModel (no {part})")
    return model, read_description(model / MODEL_DESCRIPTION)


def run_of(model: Path) -> Path | None:
    """The run that a MODEL argument is, or whose own SavedModel it is."""
    folder = model.resolve()
    candidates = [folder, folder.parent] if folder.name == SAVED_MODEL else [folder]
    return next((run for run in candidates if (run / RUN_FILE).exists()), None)


def margin_faces(folder: Path) -> np.ndarray:
    """θ and ξ (N, 2) of some training faces, at the end of the last stage that had a margin."""
    for stage in reversed(STAGES[finished_run(folder)["model"]]):
        if (file := folder / MARGINS / f"{stage}.csv").exists():
            try:
                return np.loadtxt(file, delimiter=",", skiprows=1, usecols=(0, 1), ndmin=2)
            except ValueError as error:
                raise InputError(f"{file}: damaged: {error}") from error
    raise InputError(f"{folder}: trained no stage with a margin, so its faces have no θ or ξ")
