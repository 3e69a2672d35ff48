"""`write_report`: runs side by side, on one self-contained HTML page."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from data_tools.errors import InputError
from data_tools.writing import check_output_file, written_aside
from prn_keras.models import STAGES
from prn_keras.reporting.plots.saving import COLOURS
from prn_keras.reporting.plots.training import TITLES, curves_svg
from prn_keras.reporting.tables import figure_texts
from prn_keras.runs.folder import (
    FIGURES_FILE,
    METRICS_COLUMNS,
    METRICS_FILE,
    any_run,
    read_evaluation,
)
from prn_keras.runs.presets import stored_config

RUN_COLOURS = (*COLOURS, "#56B4E9", "#000000", "#882255", "#999933")
STAGE_TITLES = dict(zip(STAGES["C"], ("Backbone", "Identity state", "PRN", "Fusion"), strict=True))


@dataclass(frozen=True)
class _Run:
    name: str
    colour: str
    description: dict[str, Any]
    settings: dict[str, Any]
    metrics: pd.DataFrame
    evaluations: dict[str, dict[str, str]]


def write_report(folders: Iterable[str | PathLike[str]], out: str | PathLike[str]) -> None:
    """Curves, validation accuracy, saved evaluations and differing settings, into an .html file."""
    out, paths = Path(out), list(dict.fromkeys(map(Path, folders)))
    check_output_file(out, "the report", ".html", ".htm")
    names = [path.resolve().name for path in paths]
    if len(set(names)) < len(names):
        names = list(map(str, paths))
    found = [
        _read(path, names[n], RUN_COLOURS[n % len(RUN_COLOURS)]) for n, path in enumerate(paths)
    ]

    titles = dict.fromkeys(title for run in found for title in run.evaluations)
    relational = [(run, run.metrics[run.metrics["stage"] == "prn"]) for run in found]
    source = (files(__package__) / "report.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    page = template.render(
        runs=found,
        stages={
            title: _picture([(run, run.metrics[run.metrics["stage"] == stage]) for run in found])
            for stage, title in STAGE_TITLES.items()
        },
        relational=[
            (run, f"{accuracies.iloc[-1]:.1%}")
            for run, rows in relational
            if len(accuracies := rows["validation_accuracy"].dropna())
        ],
        relational_picture=_picture(relational, ["validation_accuracy"]),
        evaluations={
            title: _rows([run.evaluations.get(title, {}) for run in found]) for title in titles
        },
        settings={
            name: values
            for name, values in _rows([run.settings for run in found]).items()
            if len(set(values) - {"–"}) > 1
        },
    )
    with written_aside(out) as aside:
        aside.write_text(page, encoding="utf-8", errors="replace")


def _read(folder: Path, name: str, colour: str) -> _Run:
    description = any_run(folder)
    try:
        numbers = dict.fromkeys(METRICS_COLUMNS[1:], float)
        metrics = pd.read_csv(folder / METRICS_FILE, dtype=numbers)
        needed = ["stage", "step", "loss", "accuracy", "validation_accuracy"]
        metrics = metrics[[*needed, *metrics.filter(["benchmark_eer"])]]
    except (ValueError, KeyError) as error:
        raise InputError(
            f"{folder / METRICS_FILE}: damaged, or not written by prn-keras"
        ) from error
    evaluations = {}
    for file in sorted(folder.rglob(FIGURES_FILE)):
        if figures := read_evaluation(file):
            alone = ", the PRN's output alone" * (figures["feature"] == "relational")
            alone += ", with mirror images" * figures["mirror"]
            evaluations[f"{figures['benchmark']} ({figures['data']}){alone}"] = figure_texts(
                figures
            )
    config = stored_config(folder)
    settings = config.flat()
    if imported := description.get("imported"):
        unused = config.backbone.shape if imported["tuned"] else config.backbone.model_dump()
        settings = {n: v for n, v in settings.items() if n not in [f"backbone.{u}" for u in unused]}
    if imported and not description["people"]:  # nothing was trained at all
        settings = {}
    return _Run(name, colour, description, settings, metrics, evaluations)


def _rows(each: Sequence[dict[str, Any]]) -> dict[str, list[str]]:
    """A row for every name that any run has, with a cell for each run."""
    names = dict.fromkeys(name for values in each for name in values)
    return {name: [str(values.get(name, "–")) for values in each] for name in names}


def _picture(
    curves: Sequence[tuple[_Run, pd.DataFrame]], columns: Iterable[str] = TITLES
) -> str | None:
    shown = [c for c in columns if any(c in rows and rows[c].notna().any() for _, rows in curves)]
    if not shown:
        return None
    svg = curves_svg([(rows, run.colour) for run, rows in curves], shown)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
