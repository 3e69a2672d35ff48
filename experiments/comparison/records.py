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
from data_tools.errors import check_version
from data_tools.writing import written_aside
from prn_keras.models import STAGES
from prn_keras.runs.description import stored_fields
from prn_keras.runs.folder import finished_run, is_finished
from prn_keras.runs.presets import stored_config
from prn_keras.runs.settings import Config
from prn_keras.training.saving.resuming import FREE_TO_CHANGE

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
        with written_aside(file) as aside:
            aside.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def read_record(file: Path) -> Record:
    try:
        fields = json.loads(file.read_bytes())
        version, figures = fields["format_version"], fields["figures"].items()
        record = Record(
            fields["run"],
            fields["settings"],
            fields["scored_on"],
            {n: Figure(*f) for n, f in figures},
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file}: damaged, or not a results file") from error
    check_version(file, version, FORMAT_VERSION)
    return record


def study_file(results: Path, row: str, seed: int) -> Path:
    return results / f"{row}-{seed}.json"


def digest(names: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:16]


def record_of(run: Path, scored_on: str, figures: dict[str, Figure]) -> Record:
    described = stored_fields(finished_run(run))
    if described["backbone_from"]:  # a path of this machine's
        described["backbone_from"] = Path(described["backbone_from"]).name
    return Record(described, settings_of(stored_config(run)), scored_on, figures)


def settings_of(config: Config) -> dict[str, Any]:
    defaults = Config().flat()
    return {
        name: value
        for name, value in config.flat().items()
        if value != defaults[name] and name not in FREE_TO_CHANGE
    }


def _check_settings(where: Path, model: str, found: dict[str, Any], config: Config) -> None:
    """The settings of a stage that the model doesn't have may differ."""
    wanted, other_stages = settings_of(config), set(STAGES["C"]) - set(STAGES[model])
    used = [name for name in found | wanted if name.split(".")[0] not in other_stages]
    if changed := sorted(name for name in used if found.get(name) != wanted.get(name)):
        raise InputError(f"{where}: was made with another {changed[0]}; move it away to redo it")


def finish_training(
    model: str, data: Path, run: Path, config: Config, backbone: Path | None = None
) -> None:
    if is_finished(run):
        _check_settings(run, model, settings_of(stored_config(run)), config)
    else:
        prn_keras.train(model, data, run, config, backbone=backbone)
