"""Writing a figure in the format that its file's ending names."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from data_tools.writing import check_output_file, written_aside

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#999999")


def check_plot_name(file: Path) -> None:
    check_output_file(file, "a plot", ".png", ".svg", ".pdf")


def save_figure(figure: Figure, file: Path) -> None:
    check_plot_name(file)
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with matplotlib.rc_context({"pdf.fonttype": 42}), written_aside(file) as aside:
        figure.savefig(aside, dpi=160)
