"""The study's tables, from its results files alone."""

import json
from pathlib import Path
from statistics import mean
from typing import Any

from comparison.design import COLUMNS, ROWS, TABLES, Table

Records = list[dict[str, Any]]


def tables(results: Path) -> list[str]:
    """In Markdown. A cell is a percentage, then its difference in points with the 95% interval."""
    return [_table(table, results) for table in TABLES]


def _table(table: Table, results: Path) -> str:
    headings = ["Row", "Seeds", "Against", *(COLUMNS[column] for column in table.columns)]
    if table.with_validation:
        headings += ["Validation of the head", "Validation"]
    lines = [_line(headings), "|---" * len(headings) + "|"]
    for name in table.rows:
        row = ROWS[name]
        files = [results / f"{name}-{seed}.json" for seed in row.seeds]
        records = [json.loads(file.read_bytes()) for file in files if file.exists()]
        cells = [row.title, str(len(records)), ROWS[row.against].title if row.against else ""]
        cells += [_cell(records, column) for column in table.columns]
        if table.with_validation:
            cells.append(_validation(records, "prn"))
            cells.append(_validation(records, "backbone" if row.model == "A" else "fusion"))
        lines.append(_line(cells))
    return "\n".join(lines)


def _cell(records: Records, column: str) -> str:
    """Means over the seeds. The mean of their margins is at least the margin of their mean."""
    figures = [record["figures"][column] for record in records if column in record["figures"]]
    if not figures:
        return "not run"
    percent = {key: 100 * mean(figure[key] for figure in figures) for key in figures[0]}
    if "difference" not in percent:
        return "{value:.2f}".format(**percent)
    return "{value:.2f} ({difference:+.2f} ± {difference_margin:.2f})".format(**percent)


def _validation(records: Records, stage: str) -> str:
    """The stage's mean accuracy over the seeds. It is empty for a row without that stage."""
    if not records:
        return "not run"
    shares = [record["validation_accuracy"].get(stage) for record in records]
    return "" if None in shares else f"{100 * mean(shares):.1f}"


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
