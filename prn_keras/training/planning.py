"""What a run will do, settled and checked before TensorFlow loads."""

import hashlib
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

from data_tools.errors import InputError
from data_tools.prepared.store import PreparedSet
from data_tools.progress import note
from prn_keras.models import STAGES
from prn_keras.runs.folder import KERAS_FILE, check_free_for_training, finished_run
from prn_keras.runs.presets import stored_config
from prn_keras.runs.settings import Config, dotted
from prn_keras.training.data.batches import Batches
from prn_keras.training.data.benchmark import Monitor
from prn_keras.training.devices.cluster import Cluster, read_cluster
from prn_keras.training.saving.resuming import as_begun, check_can_train


@dataclass(frozen=True)
class Plan:
    """`description` is what goes into run.json."""

    description: dict[str, Any]
    out: Path
    batches: Batches
    config: Config
    backbone: Path | None
    cluster: Cluster
    monitor: Monitor | None

    @classmethod
    def of(
        cls,
        model: str,
        prepared: PreparedSet,
        out: Path,
        config: Config,
        backbone: Path | None = None,
        score: tuple[str, str | PathLike[str]] | None = None,
    ) -> Self:
        if model not in STAGES:
            raise InputError(f"no model {model!r}; choose A, B or C")
        check_free_for_training(out)
        monitor = Monitor(score[0].lower(), Path(score[1])) if score else None
        if backbone and not backbone.is_file():
            config = _with_backbone_settings(config, backbone, prepared)
        batches = Batches(prepared, config := as_begun(out, config))
        check_can_train(out, description := _describe(model, batches, backbone))
        if config.class_filter.share:
            note(
                f"The class filter kept {batches.people} of {batches.people_in_set} people, "
                f"and {batches.faces} of {batches.faces_in_set} faces"
            )
        return cls(description, out, batches, config, backbone, read_cluster(), monitor)


def _describe(model: str, batches: Batches, backbone: Path | None) -> dict[str, Any]:
    backbone_digest = None
    if backbone:
        with (backbone if backbone.is_file() else backbone / KERAS_FILE).open("rb") as stream:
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
    theirs, ours = finished_run(run)["preparation"].align, prepared.preparation.align
    if theirs != ours:
        raise InputError(
            f"{run}: its backbone is for --align {theirs}, and {prepared.folder} has --align {ours}"
        )
    return config.changed(dotted({"backbone": stored_config(run).backbone.model_dump()}))
