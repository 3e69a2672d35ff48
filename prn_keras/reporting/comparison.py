"""A comparison's table, for the terminal, a page, a spreadsheet or LaTeX."""

from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

import pandas as pd

from data_tools.writing import Output, written_aside
from prn_keras.evaluation.metrics import Roc
from prn_keras.reporting.escaping import as_cell, latex_table
from prn_keras.reporting.pages import write_page
from prn_keras.reporting.plots.curves import plot_roc_and_det
from prn_keras.reporting.plots.saving import as_source, save_figure
from prn_keras.reporting.tables import figure_title, text_table

COMPARISON_ENDINGS = (".html", ".htm", ".pdf", ".svg", ".png", ".csv", ".tex")


def comparison_rows(result: Mapping[str, Any]) -> list[list[str]]:
    """In percent: a row for each evaluation, then one for each difference."""
    figures = list(result["evaluations"][0]["figures"])
    rows = [["", *map(figure_title, figures)]]
    for each in result["evaluations"]:
        cells = (each["figures"][name] for name in figures)
        rows.append([each["name"], *(_with_interval(c["value"], c, "") for c in cells)])
    for (name, against), same_two in groupby(result["differences"], itemgetter("name", "against")):
        rows.append(
            [f"{name} − {against}", *(_with_interval(d["difference"], d, "+") for d in same_two)]
        )
    return rows


def comparison_text(result: Mapping[str, Any]) -> str:
    table = text_table(list(zip(*comparison_rows(result), strict=True)))
    return (
        f"{table}\n\nIn percent, with 95% intervals from resampling people. Differences are paired."
    )


def write_comparison(result: Mapping[str, Any], curves: Mapping[str, Roc], out: Output) -> None:
    """In the form that the name's ending asks for."""
    ending = out.ending
    if ending in (".csv", ".tex"):
        text = _csv(result) if ending == ".csv" else latex_table(comparison_rows(result))
        with written_aside(out) as aside:
            aside.write_text(text, "utf-8", "replace")
    elif ending in (".html", ".htm"):
        about = {
            "title": result["data"],
            "cautions": result["notes"],
            "rows": comparison_rows(result),
        }
        write_page(
            "comparison.html",
            out,
            curves=as_source(plot_roc_and_det(curves, result["data"])),
            **about,
        )
    else:
        save_figure(plot_roc_and_det(curves, result["data"]), out)


def _with_interval(value: float, interval: Mapping[str, float], sign: str) -> str:
    value, low, high = (100 * x for x in (value, interval["low"], interval["high"]))
    return f"{value:{sign}.2f} ({low:{sign}.2f} to {high:{sign}.2f})".replace("-", "−")


def _csv(result: Mapping[str, Any]) -> str:
    """A row for each figure of each evaluation, in fractions."""
    differences, rows = {(d["name"], d["figure"]): d for d in result["differences"]}, []
    for each in result["evaluations"]:
        for name, figure in each["figures"].items():
            rows.append(row := {"name": as_cell(each["name"]), "figure": name, **figure})
            if d := differences.get((each["name"], name)):
                row |= {"against": as_cell(d["against"]), "difference": d["difference"]}
                row |= {"difference_low": d["low"], "difference_high": d["high"]}
    return pd.DataFrame(rows).to_csv(index=False, lineterminator="\n")
