"""A comparison's table, for the terminal, a page, a spreadsheet or LaTeX."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from data_tools.writing import Output, written_aside
from prn_keras.evaluation.identification import Identification
from prn_keras.evaluation.resampling import Band
from prn_keras.evaluation.search_resampling import cmc_band, open_set_band
from prn_keras.reporting.escaping import as_cell, latex_table
from prn_keras.reporting.pages import PAGE_ENDINGS, PAGES, write_page
from prn_keras.reporting.plots.curves import plot_with_bands
from prn_keras.reporting.plots.saving import PLOT_ENDINGS, as_source, save_figure
from prn_keras.reporting.tables import figure_title, text_table
from prn_keras.scores.metrics import Roc

TABLE_ENDINGS = (".csv", ".tex")
COMPARISON_ENDINGS = (*PAGE_ENDINGS, *PLOT_ENDINGS, *TABLE_ENDINGS)


@dataclass
class Curves:
    """By evaluation: its first list's ROC with that curve's `bands`, and its 1:N `searches`."""

    rocs: dict[str, Roc] = field(default_factory=dict)
    bands: dict[str, Band] = field(default_factory=dict)
    searches: dict[str, list[Identification]] = field(default_factory=dict)

    def plot(self, names: Sequence[str], title: str) -> Figure:
        """The kinds of curve that all of `names` have, so that each keeps one colour."""
        rocs = self.rocs if len(self.rocs) == len(names) else {}
        searches = self.searches if len(self.searches) == len(names) else {}
        last_rank = max((s.last_rank() for each in searches.values() for s in each), default=1)
        cmcs = {name: cmc_band(each, last_rank) for name, each in searches.items()}
        open_sets = {name: open_set_band(each) for name, each in searches.items()}
        if not all(len(band.x) > 1 for band in open_sets.values()):
            open_sets = {}
        return plot_with_bands(rocs, self.bands, cmcs, open_sets, title)


def comparison_rows(result: Mapping[str, Any]) -> list[list[str]]:
    """The table in percent: a row for each evaluation, then one for each difference."""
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
    paired = " Differences are paired." if result["differences"] else ""
    return f"{table}\n\nIn percent, with 95% intervals from resampling people.{paired}"


def write_comparison(
    result: Mapping[str, Any], curves: Curves, out: Output, title: str | None = None
) -> None:
    """Writes a page, curves or a table, as the file's ending asks."""
    rows = comparison_rows(result)
    if out.ending in TABLE_ENDINGS:
        text = _csv(result) if out.ending == ".csv" else latex_table(rows)
        with written_aside(out) as aside:
            aside.write_text(text, "utf-8", "replace")
        return
    names = [each["name"] for each in result["evaluations"]]
    figure = curves.plot(names, result["data"] if title is None else title)
    if out.ending in PLOT_ENDINGS:
        save_figure(figure, out)
        return
    is_wide = len(rows[0]) > len(rows)
    write_page(
        PAGES / "comparison.html",
        out,
        title=title or f"Comparison on {result['data']}",
        cautions=result["notes"],
        rows=list(zip(*rows, strict=True)) if is_wide else rows,
        curves=as_source(figure),
    )


def _with_interval(value: float, interval: Mapping[str, float], sign: str) -> str:
    value, low, high = (100 * x for x in (value, interval["low"], interval["high"]))
    return f"{value:{sign}z.2f} ({low:{sign}z.2f} to {high:{sign}z.2f})".replace("-", "−")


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
