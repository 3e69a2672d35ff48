"""The small results file that each trial leaves, so that no network need be kept."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from data_tools import InputError
from data_tools.errors import check_version
from data_tools.writing import written_aside
from prn_keras.evaluation.resampling import Figure
from prn_keras.models import STAGES
from prn_keras.runs.effects import idle_settings
from prn_keras.runs.settings import Config
from prn_keras.training.saving.resuming import FREE_TO_CHANGE

RECORD_VERSION = 1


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
            check_settings(file, self.run["model"], self.settings, config)
        if scored_on != self.scored_on:
            raise InputError(f"{file}: was scored on other faces; use another --results")

    def write(self, file: Path) -> None:
        fields = {"format_version": RECORD_VERSION, **asdict(self)}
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
    check_version(file, version, RECORD_VERSION)
    return record


def digest(names: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:16]


def record_of(
    run: dict[str, Any], config: Config, scored_on: str, figures: dict[str, Figure]
) -> Record:
    """Without this machine's paths."""
    run = run | {key: Path(run[key]).name for key in ("backbone_from", "init_from") if run.get(key)}
    if imported := run.get("imported"):
        run["imported"] = imported | {"source": Path(imported["source"]).name}
    return Record(run, settings_of(config), scored_on, rounded(figures))


def rounded(figures: dict[str, Figure]) -> dict[str, Figure]:
    return {
        n: Figure(round(f.value, 6), np.round(f.replicates, 4).tolist()) for n, f in figures.items()
    }


def settings_of(config: Config) -> dict[str, Any]:
    defaults = Config().flat()
    return {
        name: value
        for name, value in config.flat().items()
        if value != defaults[name] and name not in FREE_TO_CHANGE
    }


def check_settings(where: Path, model: str, found: dict[str, Any], config: Config) -> None:
    """Only those of the model's own stages count: a backbone alone has no heads' settings."""
    wanted, other_stages = settings_of(config), set(STAGES["C"]) - set(STAGES[model])
    other_stages |= {"normalize_local", "cell_mapping", "region"} if model == "A" else {"backbone"}
    used = [name for name in found | wanted if name.split(".")[0] not in other_stages]
    used = list(set(used) - {*idle_settings(config), "fusion.held_out_people"})
    if changed := sorted(name for name in used if found.get(name) != wanted.get(name)):
        raise InputError(f"{where}: was made with another {changed[0]}; move it away to redo it")
