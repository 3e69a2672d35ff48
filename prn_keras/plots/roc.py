"""ROC curves."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from prn_keras.evaluation.metrics import Roc
from prn_keras.plots.saving import save_figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#999999", "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7")


def plot_roc(curves: Mapping[str, Roc], title: str, file: Path) -> None:
    figure = Figure(figsize=(5.5, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=COLOURS)
    for name, roc in curves.items():
        axes.plot(roc.far, roc.tar, label=f"{name} (AUC {roc.auc:.3f})")
    axes.set(
        xscale="log", xlim=(1 / max(roc.impostors for roc in curves.values()), 1), ylim=(0, 1.01)
    )
    axes.set(xlabel="False accept rate", ylabel="True accept rate", title=title)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    save_figure(figure, file)
