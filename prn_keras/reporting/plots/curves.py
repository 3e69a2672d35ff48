"""ROC, DET and CMC curves."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullFormatter

from prn_keras.evaluation.identification import Identification
from prn_keras.evaluation.metrics import Roc
from prn_keras.reporting.plots.saving import COLOURS, save_figure

MOST_RANKS = 100


def plot_roc(curves: Mapping[str, Roc], title: str, file: Path) -> None:
    figure, axes = _new(title, "False accept rate", "True accept rate")
    for name, roc in curves.items():
        axes.plot(roc.far, roc.tar, label=f"{name} (AUC {roc.auc:.3f})")
    axes.set(xlim=_resolved(roc.impostors for roc in curves.values()), ylim=(0, 1.01))
    axes.legend(loc="lower right")
    save_figure(figure, file)


def plot_det(curves: Mapping[str, Roc], title: str, file: Path) -> None:
    figure, axes = _new(title, "False accept rate", "False reject rate")
    for name, roc in curves.items():
        axes.plot(roc.far, 1 - roc.tar, label=f"{name} (EER {roc.eer:.2%})")
    axes.set(xlim=_resolved(roc.impostors for roc in curves.values()))
    axes.set(ylim=_resolved(roc.genuine for roc in curves.values()), yscale="log")
    axes.legend(loc="lower left")
    save_figure(figure, file)


def plot_cmc(searches: Mapping[str, Identification], title: str, file: Path) -> None:
    figure, axes = _new(title, "Rank", "Identification rate")
    for name, search in searches.items():
        ranks = range(1, min(search.gallery_size, MOST_RANKS) + 1)
        axes.plot(ranks, np.array([search.rank(n) for n in ranks], float), marker=".", label=name)
    axes.set(ylim=(None, 1.01))
    axes.xaxis.set_major_locator(FixedLocator([1, 2, 5, 10, 20, 50, MOST_RANKS]))
    axes.xaxis.set_major_formatter("{x:.0f}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.legend(loc="lower right")
    save_figure(figure, file)


def _new(title: str, xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.5, 4.2), layout="constrained")
    axes = figure.subplots()
    # Line styles tell IJB-A's ten splits apart once the colours run out.
    styles: list[Any] = ["-"] * len(COLOURS) + ["--"] * len(COLOURS)
    axes.set_prop_cycle(color=COLOURS * 2, linestyle=styles)
    axes.set(xlabel=xlabel, ylabel=ylabel, xscale="log")
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    return figure, axes


def _resolved(counts: Iterable[int]) -> tuple[float, float]:
    """The range of the rates that so many pairs can show."""
    return 1 / max(2, *counts), 1
