"""Whether a command is the one that began an unfinished run."""

from pathlib import Path
from typing import Any

from data_tools.errors import InputError
from prn_keras import runs
from prn_keras.training.config import Config, dotted, load_config

FREE_TO_CHANGE = ("checkpoint_seconds",)
# The fields of run.json that must agree, and how to say that they don't.
FIXED = {
    "model": "--model {before}, not {now}",
    "align": "data with --align {before}, not {now}",
    "landmarks": "data with --landmarks {before}, not {now}",
    "people": "other data: {before} people, not {now}",
    "training_faces": "other data: {before} training faces, not {now}",
    "data_digest": "other data: as many faces, but not the same ones",
    "backbone_digest": "another --backbone",
}


def check_can_train(out: Path, run: dict[str, Any], config: Config) -> None:
    """`out` must be new, or hold the unfinished `run` with the same settings."""
    runs.check_free_for_training(out)
    metrics = out / runs.METRICS_FILE
    if not metrics.exists() or metrics.stat().st_size <= len(",".join(runs.METRICS_COLUMNS)) + 1:
        return  # it never took a step
    before = dotted(load_config("paper", out / runs.CONFIG_FILE).model_dump())
    differences = [
        f"{name}={before[name]}, not {now}"
        for name, now in dotted(config.model_dump()).items()
        if now != before[name] and name not in FREE_TO_CHANGE
    ]
    begun = runs.read_description(out / runs.RUN_FILE)
    differences += [
        text.format(before=begun.get(name), now=run[name])
        for name, text in FIXED.items()
        if begun.get(name) != run[name]
    ][:1]
    if differences:
        raise InputError(
            f"{out}: was begun with {'; '.join(differences)}. "
            "Resume with the same, or use a new folder"
        )
