"""The text lists that come with data sets, however they were saved."""

import csv
import re
import warnings
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from data_tools.errors import InputError, first_of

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
    """`titles` are the rows above the first one of data."""

    separator: str
    titles: list[list[str]]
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


def read_lines(file: Path) -> list[str]:
    try:
        return file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: not UTF-8 text") from error


def read_list(file: Path, columns: Sequence[Column]) -> pd.DataFrame:
    """The rows, indexed by line number. Without a header, `columns` are the leading ones."""
    try:
        layout = _find_layout(file, columns)
        texts = {at: object for column, at in layout.positions.items() if column.kind is str}
        # A column of mixed types is refused below, with its line.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(
                file,
                encoding="utf-8-sig",
                sep=layout.separator,
                skiprows=len(layout.titles),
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
    cells.index += len(layout.titles) + 1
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


def check_values(file: Path, values: pd.Series, valid: np.ndarray, complaint: str) -> None:
    """Refuse a column of `read_list` unless every row is `valid`."""
    if not valid.all():
        bad = values[~valid]
        raise InputError(f"{file}, line {first_of(bad.index)}: {complaint} {bad.iloc[0]}")


def read_labels(file: Path, values: pd.Series) -> np.ndarray:
    check_values(file, values, values.between(0, 1).to_numpy(), "a label is 0 or 1, not")
    return values.to_numpy() == 1


def _find_layout(file: Path, columns: Sequence[Column]) -> _Layout:
    """By the separator under which a row of `columns` comes soonest."""
    with file.open(encoding="utf-8-sig") as stream:
        lines = list(islice(stream, LINES_TO_LOOK_AT))
    # Runs of tabs are one separator, unless cells can be empty.
    has_gaps = any(column.kind is None for column in columns)
    separators = [",", ";", "|", *(["\t", WHITESPACE] if has_gaps else [WHITESPACE, "\t"])]
    if not (layouts := list(filter(None, (_layout(lines, s, columns) for s in separators)))):
        expected = " ".join(column.name for column in columns if not column.optional)
        raise InputError(f"{file}: found no rows of {expected}")
    layout = min(layouts, key=lambda layout: len(layout.titles))
    for number, cells in enumerate(layout.titles, start=1):  # a broken row there would be lost
        misfits, numeric = (
            _misfits(cells, layout.positions),
            [c for c in layout.positions if c.kind is not str],
        )
        is_path = len(layout.positions) > 1 and re.search(r"(?i)\.(jpe?g|png)$", "".join(cells[:1]))
        if is_path or any(column not in misfits for column in numeric):
            problems = (f"{column.name} {_problem(cell)}" for column, cell in misfits.items())
            raise InputError(f"{file}, line {number}: {next(problems, 'a row above the header')}")
    return layout


def _layout(lines: Sequence[str], separator: str, columns: Sequence[Column]) -> _Layout | None:
    delimiter, named = separator, None
    if separator == WHITESPACE:
        lines, delimiter = [line.expandtabs().strip() for line in lines], " "
    split = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines)
    rows = [[cell.strip() for cell in cells] for cells in split]
    for number, cells in enumerate(rows):
        positions = named or {
            column: at
            for at, column in enumerate(columns)
            if column.kind and (any(cells[at : at + 1]) or not column.optional)
        }
        if header := _header_positions(cells, columns):
            named = header
        elif not _misfits(cells, positions):
            width = max(map(len, rows if named else rows[number:]))
            return _Layout(separator, rows[:number], positions, width)
    return None


def _problem(cell: str) -> str:
    return f"cannot be {cell[:40]!r}" if cell else "is empty"


def _header_positions(cells: Sequence[str], columns: Sequence[Column]) -> dict[Column, int] | None:
    at = {re.sub(r"[\s-]", "_", cell.lower()): position for position, cell in enumerate(cells)}
    needed = [column for column in columns if column.kind]
    found = {c: at[name] for c in needed for name in (c.name.lower(), *c.aliases) if name in at}
    return found if len(found) == len(needed) else None


def _misfits(cells: Sequence[str], positions: dict[Column, int]) -> dict[Column, str]:
    texts = {column: "".join(cells[at : at + 1]) for column, at in positions.items()}
    return {
        column: text
        for column, text in texts.items()
        if not (text if column.kind is str else np.isfinite(pd.to_numeric(text, errors="coerce")))
    }
