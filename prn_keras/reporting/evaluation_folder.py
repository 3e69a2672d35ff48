"""Writing an evaluation down: its figures, every score, and the plots."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from data_tools.errors import InputError
from data_tools.writing import written_aside
from prn_keras.evaluation.scored import Columns, Scored
from prn_keras.reporting.plots.curves import plot_cmc, plot_det, plot_roc
from prn_keras.runs.description import FORMAT_VERSION
from prn_keras.runs.folder import EVALUATIONS, FIGURES_FILE, read_evaluation

FILES = ("scores.csv", "searches.csv", "roc.png", "det.png", "cmc.png")


def check_out_folder(folder: Path) -> None:
    """An earlier evaluation may be replaced, but not someone else's file of the same name."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; --out needs a folder")
    if read_evaluation(folder / FIGURES_FILE) is None:
        for file in (folder / name for name in (FIGURES_FILE, *FILES)):
            if file.exists():
                raise InputError(f"{file}: would be overwritten; choose another --out")


def write_outputs(scored: Scored, folder: Path) -> None:
    _write_figures(scored.figures, folder)
    scores, searches, roc, det, cmc = files = [folder / name for name in FILES]
    for of_an_earlier_evaluation in files:
        of_an_earlier_evaluation.unlink(missing_ok=True)
    title = scored.figures["benchmark"].upper().replace("IJB", "IJB-")
    if title in ("FOLDER", "BIN"):
        title = scored.figures["data"]
    if scored.curves:
        _write_csv(scored.pair_scores, scores)
        plot_roc(scored.curves, title, roc)
        plot_det(scored.curves, title, det)
    if scored.searches:
        _write_csv(scored.probe_scores, searches)
        plot_cmc(scored.searches, title, cmc)


def keep_in_run(figures: dict[str, Any], run: Path) -> None:
    """For `prn report`. A read-only run can still be scored."""
    parts = dict.fromkeys([figures["benchmark"], figures["data"], figures["feature"]])
    name = re.sub(r"[^\w.]", "_", "-".join(parts).removesuffix("-embedding"))
    name += "_mirror" * figures["mirror"]
    with suppress(OSError):
        _write_figures(figures, run / EVALUATIONS / name)


def _write_figures(figures: dict[str, Any], folder: Path) -> None:
    with written_aside(folder / FIGURES_FILE) as aside:
        aside.write_text(json.dumps({"format_version": FORMAT_VERSION} | figures, indent=2))


def _write_csv(blocks: Iterable[Columns], file: Path) -> None:
    with written_aside(file) as aside, aside.open("w", encoding="utf-8", newline="") as stream:
        for n, block in enumerate(blocks):
            table = pd.DataFrame(block)
            for side in table.columns.intersection(["first", "second"]):
                if table[side].dtype.kind not in "iu":  # a spreadsheet would run =name as a formula
                    table[side] = table[side].mask(
                        table[side].str.startswith(tuple("=+-@\t\r")), "'" + table[side]
                    )
            table.to_csv(stream, header=n == 0, index=False, lineterminator="\n")
