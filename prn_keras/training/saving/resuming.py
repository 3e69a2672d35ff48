"""Whether a command is the one that began an unfinished run."""

from pathlib import Path
from typing import Any

from data_tools.errors import InputError
from data_tools.progress import note
from prn_keras.runs.description import read_description
from prn_keras.runs.folder import METRICS_COLUMNS, METRICS_FILE, RUN_FILE, check_free_for_training
from prn_keras.runs.presets import stored_config
from prn_keras.runs.settings import Config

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
    "init_digest": "another --init",
}


def as_begun(out: Path, config: Config) -> Config:
    """The settings stored in the stopped run `out`, if it is one. Those chosen must agree."""
    if not _took_a_step(out):
        return config
    before, chosen = stored_config(out).flat(), config.chosen()
    before |= {name: chosen[name] for name in FREE_TO_CHANGE if name in chosen}
    differing = {name: now for name, now in config.flat().items() if now != before[name]}
    _refuse(out, [f"{n}={before[n]}, not {now}" for n, now in differing.items() if n in chosen])
    if differing:
        note(f"Keeping what the run began with: {', '.join(f'{n}={before[n]}' for n in differing)}")
    return config.changed(before)


def check_can_train(out: Path, run: dict[str, Any]) -> None:
    """`out` must be new, or hold the unfinished `run`."""
    check_free_for_training(out)
    if not _took_a_step(out):
        return
    begun = read_description(out / RUN_FILE)
    differences = [
        text.format(before=begun.get(name), now=run.get(name))
        for name, text in FIXED.items()
        if begun.get(name) != run.get(name)
    ]
    _refuse(out, differences[:1])


def _refuse(out: Path, differences: list[str]) -> None:
    if differences:
        raise InputError(
            f"{out}: was begun with {'; '.join(differences)}. "
            "Resume with the same, or use a new folder"
        )


def _took_a_step(out: Path) -> bool:
    metrics = out / METRICS_FILE
    return metrics.exists() and metrics.stat().st_size > len(",".join(METRICS_COLUMNS)) + 1
