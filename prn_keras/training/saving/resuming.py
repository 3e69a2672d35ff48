"""Whether a command is the one that began a run."""

from pathlib import Path

from data_tools.errors import InputError
from data_tools.progress import note
from prn_keras.runs.description import RunDescription
from prn_keras.runs.effects import idle_settings
from prn_keras.runs.folder import METRICS_COLUMNS, METRICS_FILE, any_run, is_finished
from prn_keras.runs.presets import stored_config
from prn_keras.runs.settings import Config

FREE_TO_CHANGE = ("checkpoint_seconds", "stop_if_not_learning")
# The fields of run.json that must agree, and how to say that they don't.
FIXED = {
    "model": "--model {before}, not {now}",
    "align": "data with --align {before}, not {now}",
    "landmarks": "data with --landmarks {before}, not {now}",
    "training_faces": "other data: {before} training faces, not {now}",
    "data_digest": "other data: as many faces, but not the same ones",
    "backbone_digest": "another --backbone",
    "init_digest": "another --init",
}


class OtherRun(InputError):
    """The folder holds another run than the one asked for. `difference` says how."""

    def __init__(self, difference: str, remedy: str) -> None:
        super().__init__(f"{difference}. {remedy}")
        self.difference = difference


def begun_run(out: Path) -> RunDescription | None:
    """The description of the run in `out`, if that has taken a step or is finished."""
    metrics = out / METRICS_FILE
    has_steps = metrics.exists() and metrics.stat().st_size > len(",".join(METRICS_COLUMNS)) + 1
    return any_run(out) if has_steps or is_finished(out) else None


def as_begun(out: Path, config: Config) -> Config:
    """The settings stored in the begun run `out`. Those that are given now must agree."""
    if not (begun := stored_config(out)):
        raise _begun_with(out, "`prn import` or `prn adapt`")
    now = config.flat()
    if now["precision"] == "auto":  # it meant what the run began in
        now["precision"] = begun.recipe.precision
    begun = begun.changed({name: now[name] for name in FREE_TO_CHANGE if name in config.given})
    idle = idle_settings(begun).keys() - config.given
    kept = {n: value for n, value in begun.flat().items() if value != now[n] and n not in idle}
    refused = [f"{name}={kept[name]}, not {now[name]}" for name in kept if name in config.given]
    if refused:
        raise _begun_with(out, "; ".join(refused))
    if kept and not is_finished(out):
        note(f"Keeping what the run began with: {', '.join(f'{n}={kept[n]}' for n in kept)}")
    return begun


def check_can_train(out: Path, run: RunDescription) -> None:
    """`out` must be new, or hold this same `run`."""
    begun = begun_run(out) or run
    for name, text in FIXED.items():
        if begun.get(name) != run.get(name):
            raise _begun_with(out, text.format(before=begun.get(name), now=run.get(name)))


def _begun_with(out: Path, other: str) -> InputError:
    if is_finished(out):
        return OtherRun(f"{out}: holds a finished run, made with {other}", "Use a new folder")
    return OtherRun(f"{out}: was begun with {other}", "Resume with the same, or use a new folder")
