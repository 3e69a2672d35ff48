"""The small results file that each finished run leaves, so that no network need be kept."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import prn_keras
from comparison.resampling import Figure
from data_tools import InputError
from data_tools.folders import written_aside
from prn_keras import runs
from prn_keras.training.config import Config, dotted
from prn_keras.training.resuming import FREE_TO_CHANGE

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Record:
    """`run` is its run.json, and `settings` are those that differ from the `paper` preset's.

    `scored_on` is a digest of the test faces' names. Only figures that share it are paired.
    """

    run: dict[str, Any]
    settings: dict[str, Any]
    scored_on: str
    figures: dict[str, Figure]

    def check(self, file: Path, config: Config | None, scored_on: str) -> None:
        if config:
            _check_settings(file, self.run["model"], self.settings, config)
        if scored_on != self.scored_on:
            raise InputError(f"{file}: was scored on other faces; use another --results")

    def write(self, file: Path) -> None:
        fields = {"format_version": FORMAT_VERSION, **asdict(self)}
        lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items()]
        file.parent.mkdir(parents=True, exist_ok=True)
        with written_aside(file) as aside:
            aside.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def read_record(file: Path) -> Record:
    try:
        fields = json.loads(file.read_bytes())
        if (version := fields["format_version"]) == FORMAT_VERSION:
            figures = {name: Figure(*figure) for name, figure in fields["figures"].items()}
            return Record(fields["run"], fields["settings"], fields["scored_on"], figures)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file}: damaged, or not a results file") from error
    raise InputError(f"{file}: format version {version} needs a newer prn-keras")


def study_file(results: Path, row: str, seed: int) -> Path:
    return results / f"{row}-{seed}.json"


def digest(names: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:16]


def record_of(run: Path, scored_on: str, figures: dict[str, Figure]) -> Record:
    described = runs.stored_fields(runs.finished_run(run))
    if described["backbone_from"]:  # a path of this machine's
        described["backbone_from"] = Path(described["backbone_from"]).name
    return Record(described, settings_of(config_of(run)), scored_on, figures)


def settings_of(config: Config) -> dict[str, Any]:
    defaults = dotted(Config().model_dump())
    return {
        name: value
        for name, value in dotted(config.model_dump()).items()
        if value != defaults[name] and name not in FREE_TO_CHANGE
    }


def _check_settings(where: Path, model: str, found: dict[str, Any], config: Config) -> None:
    """The settings of a stage that the model doesn't have may differ."""
    wanted, other_stages = settings_of(config), set(runs.STAGES["C"]) - set(runs.STAGES[model])
    used = [name for name in found | wanted if name.split(".")[0] not in other_stages]
    if changed := sorted(name for name in used if found.get(name) != wanted.get(name)):
        raise InputError(f"{where}: was made with another {changed[0]}; move it away to redo it")


def finish_training(
    model: str, data: Path, run: Path, config: Config, backbone: Path | None = None
) -> None:
    if runs.is_finished(run):
        _check_settings(run, model, settings_of(config_of(run)), config)
    else:
        prn_keras.train(model, data, run, config, backbone=backbone)


def config_of(run: Path) -> Config:
    return prn_keras.load_config("paper", run / runs.CONFIG_FILE)
