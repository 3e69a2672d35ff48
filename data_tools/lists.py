"""The text lists that come with data sets, however they were saved."""

import csv
import re
import warnings
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from data_tools.errors import InputError, first_of

if TYPE_CHECKING:
    import pandas as pd

WHITESPACE = r"\s+"
LINES_TO_LOOK_AT = 50  # for the separator, the header and the first row


class Column(NamedTuple):
    """`kind` is int, float or str, or None for a column that is ignored and may be empty.

    A header may give it one of `aliases` for its name. Only the last columns can be `optional`.
    """

    name: str
    kind: type | None = str
    aliases: tuple[str, ...] = ()
    optional: bool = False


class _Layout(NamedTuple):
    separator: str
    skipped_lines: int
    positions: dict[Column, int]
    width: int


def find_file(folder: Path, names: Sequence[str], what: str) -> Path:
    """The first of `names` that `folder` has, in any letter case."""
    if file := next(filter(None, (existing(folder, name) for name in names)), None):
        return file
    raise InputError(f"{folder}: not {what}; looked for {', '.join(names)}")


def existing(folder: Path, name: str) -> Path | None:
    for part in name.split("/"):
        entries = [folder / part] if (folder / part).exists() else sorted(folder.glob("*"))
        if not (found := [entry for entry in entries if entry.name.lower() == part.lower()]):
            return None
        folder = found[0]
    return folder


def read_list(file: Path, columns: Sequence[Column]) -> "pd.DataFrame":
    """The rows, indexed by line number. Without a header, `columns` are the leading ones."""
    import pandas as pd  # slow to import, and most commands read no list

    try:
        layout = _find_layout(file, columns)
        texts = {at: object for column, at in layout.positions.items() if column.kind is str}
        # A column of mixed types is refused below, with its line.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(
                file,
                encoding="utf-8-sig",
                sep=layout.separator,
                skiprows=layout.skipped_lines,
                names=range(layout.width),
                index_col=False,
                dtype=texts,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
            )
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: not UTF-8 text") from error
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(f"{file}: {str(error).rpartition(': ')[2].strip()}") from error
    cells.index += layout.skipped_lines + 1
    if cells[0].hasnans:
        cells = cells.dropna(how="all")

    table = {}
    for column, at in layout.positions.items():
        if column.kind is str:
            values = cells[at].str.strip().str.replace("\\", "/")
            bad = values.isna()
        else:
            values = cells[at]
            if values.dtype.kind not in "if":
                values = pd.to_numeric(values, errors="coerce")
            bad = ~np.isfinite(values)
            if column.kind is int and values.dtype.kind == "f":
                bad |= values % 1 != 0
        if bad.any():
            cell = cells[at][bad].iloc[0]
            problem = _problem("" if pd.isna(cell) else str(cell))
            lines = first_of(cells.index[bad])
            raise InputError(f"{file}, line {lines}: {column.name} {problem}")
        table[column.name] = values if column.kind is str else values.astype(column.kind)
    return pd.DataFrame(table, copy=False)


def check_values(file: Path, values: "pd.Series", valid: np.ndarray, complaint: str) -> None:
    """Refuse a column of `read_list` unless every row is `valid`."""
    if not valid.all():
        bad = values[~valid]
        raise InputError(f"{file}, line {first_of(bad.index)}: {complaint} {bad.iloc[0]}")


def read_labels(file: Path, values: "pd.Series") -> np.ndarray:
    check_values(file, values, values.between(0, 1).to_numpy(), "a label is 0 or 1, not")
    return values.to_numpy() == 1


def _find_layout(file: Path, columns: Sequence[Column]) -> _Layout:
    with file.open(encoding="utf-8-sig") as stream:
        lines = list(islice(stream, LINES_TO_LOOK_AT))
    # Runs of tabs are one separator, unless cells can be empty.
    has_gaps = any(column.kind is None for column in columns)
    separators = [",", ";", "|", *(["\t", WHITESPACE] if has_gaps else [WHITESPACE, "\t"])]
    named: dict[str, dict[Column, int]] = {}
    for number, line in enumerate(lines):
        for separator in separators:
            cells = _cells(line, separator)
            positions = named.get(separator) or {
                column: at
                for at, column in enumerate(columns)
                if column.kind and not (column.optional and not any(cells[at : at + 1]))
            }
            if header := _header_positions(cells, columns):
                named[separator] = header
            elif all(_fits(cells[at : at + 1], column) for column, at in positions.items()):
                _check_titles(file, lines[:number], separator, positions)
                width = max(
                    len(_cells(row, separator))
                    for row in lines
                    if separator in named or row in lines[number:]
                )
                return _Layout(separator, number, positions, width)
    expected = " ".join(column.name for column in columns if not column.optional)
    raise InputError(f"{file}: found no rows of {expected}")


def _check_titles(
    file: Path, lines: Sequence[str], separator: str, positions: dict[Column, int]
) -> None:
    """What comes before the first row must not be a broken row, which would be lost."""
    for number, line in enumerate(lines, start=1):
        cells = _cells(line, separator)
        numeric = [(column, at) for column, at in positions.items() if column.kind is not str]
        is_path = len(positions) > 1 and re.search(r"\.(jpe?g|png)$", "".join(cells[:1]), re.I)
        if is_path or any(_fits(cells[at : at + 1], column) for column, at in numeric):
            misfits = (
                f"{column.name} {_problem(''.join(cells[at : at + 1]))}"
                for column, at in positions.items()
                if not _fits(cells[at : at + 1], column)
            )
            raise InputError(f"{file}, line {number}: {next(misfits, 'a row above the header')}")


def _problem(cell: str) -> str:
    return f"cannot be {cell[:40]!r}" if cell else "is empty"


def _cells(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        line, separator = " ".join(line.split()), " "
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _header_positions(cells: Sequence[str], columns: Sequence[Column]) -> dict[Column, int] | None:
    at = {re.sub(r"[\s-]", "_", cell.lower()): position for position, cell in enumerate(cells)}
    needed = [column for column in columns if column.kind]
    found = {c: at[name] for c in needed for name in (c.name.lower(), *c.aliases) if name in at}
    return found if len(found) == len(needed) else None


def _fits(cell: Sequence[str], column: Column) -> bool:
    """`cell` holds one text, or none where the row is too short."""
    try:
        return bool(cell and cell[0]) and (column.kind is str or np.isfinite(float(cell[0])))
    except ValueError:
        return False
