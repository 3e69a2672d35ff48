"""Where settings come from: a preset, a file, `--set`, or a stored run."""

import tomllib
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from data_tools.errors import InputError, check_version
from data_tools.writing import written_aside
from prn_keras.runs.folder import CONFIG_FILE, RUN_FILE
from prn_keras.runs.settings import Config, dotted

CONFIG_VERSION = 1
# Each preset is its files, laid over the defaults in order.
PRESETS = {
    "demo": ["demo"],
    "cpu": ["cpu"],
    "paper": [],
    "orientation": ["cpu", "orientation"],
    "finetune": ["finetune"],
}


def load_config(
    preset: str = "cpu",
    file: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | Iterable[str] = (),
) -> Config:
    """A preset, overridden by a TOML file, overridden by `settings`.

    `settings` is a mapping such as {"prn.units": 256}, or texts such as "prn.units=256". A run's
    config.toml replaces the preset, so that settings added since then stay off.
    """
    if preset not in PRESETS:
        raise InputError(f"no preset {preset!r}; choose from {', '.join(PRESETS)}")
    from_file, values = _read_toml(Path(file)) if file else {}, dict[str, Any]()
    if not (file and _is_of_a_run(Path(file), from_file.pop("format_version", None))):
        for name in PRESETS[preset]:
            values |= _read_toml(Path(__file__).with_name(f"{name}.toml"))
    typed = dotted(settings if isinstance(settings, Mapping) else dict(map(_parse, settings)))
    if _is_for_the_dense_fusion(from_file | typed):
        values["fusion.kind"] = "dense"
    return Config.of(values | from_file | typed, from_file | typed, from_file.keys() - typed.keys())


def stored_config(run: Path) -> Config:
    """With the settings added since it began as they were before they existed."""
    stored = _read_toml(run / CONFIG_FILE)
    check_version(run / CONFIG_FILE, stored.pop("format_version", 1), CONFIG_VERSION)
    return Config.of({"cell_mapping": "even"} | stored)


def store_config(config: Config, run: Path) -> None:
    settings = {"format_version": CONFIG_VERSION} | config.model_dump(exclude_none=True)
    with written_aside(run / CONFIG_FILE) as aside:
        aside.write_text(tomli_w.dumps(settings), encoding="utf-8")


def _is_for_the_dense_fusion(chosen: Iterable[str]) -> bool:
    """Its settings keep their effect under a preset that has the mix."""
    of_the_mix = ("fusion.kind", "fusion.held_out_people", "fusion.most_weight")
    return any(name.startswith("fusion.") and name not in of_the_mix for name in chosen)


def _is_of_a_run(file: Path, version: int | None) -> bool:
    """The file says so. In the first release it didn't, and only its place tells."""
    check_version(file, version or 1, CONFIG_VERSION)
    return bool(version) or (file.name == CONFIG_FILE and file.with_name(RUN_FILE).exists())


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return dotted(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file}: not valid UTF-8 TOML: {error}") from error


def _parse(assignment: str) -> tuple[str, Any]:
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InputError(f"--set {assignment}: expected KEY=VALUE")
    spelt = text.lower() if text.lower() in ("true", "false") else text
    try:
        return name, tomllib.loads(f"value = {spelt}")["value"]
    except tomllib.TOMLDecodeError:  # a bare word, as in optimizer=sgd
        return name, text
