"""`train`: check everything that can be checked at once, then hand over to TensorFlow."""

from os import PathLike
from pathlib import Path
from typing import Any

from data_tools.environment import muted_stderr, prefer_onednn
from data_tools.errors import InputError
from data_tools.prepared_set import PreparedSet
from data_tools.progress import note
from prn_keras import runs
from prn_keras.training.batches import Batches
from prn_keras.training.config import Config, load_config


def train(
    model: str,
    data: str | PathLike[str],
    out: str | PathLike[str],
    config: Config | None = None,
    *,
    backbone: str | PathLike[str] | None = None,
    devices: int | None = None,
) -> dict[str, Any]:
    """Train model "A", "B" or "C" on a prepared set, into the run folder `out`.

    Args:
        config: From `load_config`; the `cpu` preset by default.
        backbone: A finished run whose backbone is used, in place of the first stage.
        devices: How many GPUs to use; all by default. Without a GPU, logical CPU devices.

    Returns what the run's `run.json` holds.
    """
    config, out = config or load_config(), Path(out)
    if model not in runs.STAGES:
        raise InputError(f"no model {model!r}; choose A, B or C")
    runs.check_free_for_training(out)
    with PreparedSet(data) as prepared:
        if backbone is not None:
            backbone = Path(backbone)
            config = _with_backbone_settings(config, backbone, prepared)
        batches = Batches(prepared, config)
        if config.class_filter.share:
            note(
                f"The class filter kept {batches.people} of {batches.people_in_set} people, "
                f"and {batches.faces} of {batches.faces_in_set} faces"
            )
        prefer_onednn()
        with muted_stderr():
            from prn_keras.training.run import train_run
        return train_run(model, batches, prepared.preparation, out, config, backbone, devices)


def _with_backbone_settings(config: Config, run: Path, prepared: PreparedSet) -> Config:
    """The resolved config describes the backbone that is really used."""
    theirs, ours = runs.finished_run(run)["preparation"].align, prepared.preparation.align
    if theirs != ours:
        raise InputError(
            f"{run}: its backbone is for --align {theirs}, and {prepared.folder} has --align {ours}"
        )
    settings = load_config("paper", run / runs.CONFIG_FILE).backbone
    return config.model_copy(update={"backbone": settings})
