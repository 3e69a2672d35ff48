"""`train`: check everything that can be checked at once, then hand over to TensorFlow."""

import hashlib
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from data_tools.environment import muted_stderr, prefer_onednn
from data_tools.errors import InputError
from data_tools.prepared_set import PreparedSet
from data_tools.progress import note
from prn_keras import runs
from prn_keras.training.batches import Batches
from prn_keras.training.cluster import read_cluster
from prn_keras.training.config import Config, load_config
from prn_keras.training.monitor import Monitor
from prn_keras.training.resuming import as_begun, check_can_train


def train(
    model: str,
    data: str | PathLike[str],
    out: str | PathLike[str],
    config: Config | None = None,
    *,
    backbone: str | PathLike[str] | None = None,
    devices: int | None = None,
    score: tuple[str, str | PathLike[str]] | None = None,
) -> dict[str, Any]:
    """Train model "A", "B" or "C" on a prepared set, into the run folder `out`, or resume it.

    Args:
        config: From `load_config`; the `cpu` preset by default.
        backbone: A finished run, or a `.keras` network from faces (RGB in 0..1) to feature maps.
            It is used as it is, in place of the first stage.
        devices: How many GPUs to use; all by default. Without a GPU, logical CPU devices.
        score: A pair benchmark and its data, as for `evaluate`, to score after each epoch.

    Returns what the run's `run.json` holds.
    """
    config, out, cluster = config or load_config(), Path(out), read_cluster()
    if model not in runs.STAGES:
        raise InputError(f"no model {model!r}; choose A, B or C")
    runs.check_free_for_training(out)
    monitor = Monitor(score[0].lower(), Path(score[1])) if score else None
    with PreparedSet(data) as prepared:
        backbone = None if backbone is None else Path(backbone)
        if backbone and not backbone.is_file():
            config = _with_backbone_settings(config, backbone, prepared)
        config = as_begun(out, config)
        batches = Batches(prepared, config)
        description = _describe(model, batches, backbone)
        check_can_train(out, description, config)
        if config.class_filter.share:
            note(
                f"The class filter kept {batches.people} of {batches.people_in_set} people, "
                f"and {batches.faces} of {batches.faces_in_set} faces"
            )
        prefer_onednn()
        with muted_stderr():
            from prn_keras.training.run import Run
        return Run(description, out, batches, config, backbone, cluster, monitor).train(devices)


def _describe(model: str, batches: Batches, backbone: Path | None) -> dict[str, Any]:
    backbone_digest = None
    if backbone:
        with (backbone if backbone.is_file() else backbone / runs.KERAS_FILE).open("rb") as stream:
            backbone_digest = hashlib.file_digest(stream, "sha256").hexdigest()
    return {
        "model": model,
        **asdict(batches.preparation),
        "size": batches.preparation.size,
        "people": batches.people,
        "training_faces": len(batches.training_faces),
        "validation_faces": len(batches.validation_faces),
        "data_digest": batches.digest,
        "backbone_from": backbone and str(backbone),
        "backbone_digest": backbone_digest,
        "finished": False,
    }


def _with_backbone_settings(config: Config, run: Path, prepared: PreparedSet) -> Config:
    """The resolved config describes the backbone that is really used."""
    if not run.exists():
        raise InputError(f"{run}: no such run folder or .keras file")
    theirs, ours = runs.finished_run(run)["preparation"].align, prepared.preparation.align
    if theirs != ours:
        raise InputError(
            f"{run}: its backbone is for --align {theirs}, and {prepared.folder} has --align {ours}"
        )
    settings = load_config("paper", run / runs.CONFIG_FILE).backbone
    return config.model_copy(update={"backbone": settings})
