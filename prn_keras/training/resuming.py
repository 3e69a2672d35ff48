"""Whether a command is the one that began an unfinished run."""

from pathlib import Path
from typing import Any

from data_tools.errors import InputError
from data_tools.progress import note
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
# What the cpu preset had in an earlier release, where it now has something else.
EARLIER_CPU_PRESET = {
    "jitter": 0.5,
    "recolour": 0.5,
    "backbone.epochs": 8,
    "fusion.learning_rate": 0.001,
    "fusion.start_relational": 0,
    "fusion.start_scale": 1,
}


def as_begun(out: Path, config: Config) -> Config:
    """`config`, less any changes to the cpu preset since the run in `out` began."""
    if not _took_a_step(out):
        return config
    before, now = _settings_of(out), dotted(config.model_dump())
    preset = dotted(load_config("cpu").model_dump())
    kept = {
        name: earlier
        for name, earlier in EARLIER_CPU_PRESET.items()
        if (before[name], now[name]) == (earlier, preset[name])
    }
    if kept:
        note(f"Keeping what the run began with: {', '.join(f'{n}={v}' for n, v in kept.items())}")
    return load_config("paper", None, now | kept)


def check_can_train(out: Path, run: dict[str, Any], config: Config) -> None:
    """`out` must be new, or hold the unfinished `run` with the same settings."""
    runs.check_free_for_training(out)
    if not _took_a_step(out):
        return
    before = _settings_of(out)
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


def _took_a_step(out: Path) -> bool:
    metrics = out / runs.METRICS_FILE
    return metrics.exists() and metrics.stat().st_size > len(",".join(runs.METRICS_COLUMNS)) + 1


def _settings_of(out: Path) -> dict[str, Any]:
    return dotted(load_config("paper", out / runs.CONFIG_FILE).model_dump())
