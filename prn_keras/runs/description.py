"""The JSON that describes a run or a model. docs/formats.md lists its fields."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from data_tools.errors import InputError, check_version
from data_tools.faces.preparation import Preparation
from data_tools.writing import written_aside
from prn_keras.runs import upgrade

FORMAT_VERSION = 3


def write_description(file: Path, fields: dict[str, Any]) -> None:
    with written_aside(file) as aside:
        aside.write_text(json.dumps({"format_version": FORMAT_VERSION} | fields, indent=2) + "\n")


def read_description(file: Path) -> dict[str, Any]:
    return parse_description(file, lambda: json.loads(file.read_bytes()))


def parse_description(file: Path, read: Callable[[], Any]) -> dict[str, Any]:
    try:
        version = (fields := read())["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file}: damaged, or not written by prn-keras") from error
    check_version(file, version, FORMAT_VERSION)
    if version < FORMAT_VERSION:
        fields = upgrade.description(fields) | {"format_version": FORMAT_VERSION}
    return fields | {"preparation": Preparation.from_stored(fields)}


def stored_fields(description: dict[str, Any]) -> dict[str, Any]:
    """What `read_description` returned, as it is in the file."""
    return {name: value for name, value in description.items() if name != "preparation"}
