"""The study's tables and plot, from its results files alone."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Plot

from comparison.design import QUESTIONS, ROWS, Question
from comparison.records import Record, read_record, study_file
from comparison.resampling import Figure, difference, mean
from prn_keras.reporting.plots.saving import COLOURS, save_figure

Results = dict[str, list[Record]]
MARKERS = "osD^v<>"


def read_results(folder: Path) -> Results:
    """Each row's finished seeds."""
    return {
        name: [read_record(f) for n in row.seeds if (f := study_file(folder, name, n)).exists()]
        for name, row in ROWS.items()
    }


def tables(results: Results) -> str:
    """Markdown. A cell is a percentage, then its difference in points with the 95% interval."""
    lines = []
    for question in QUESTIONS:
        headings = ["Row", "Seeds", "Against", *question.measures.values()]
        lines += [f"### {question.title}", "", _line(headings), "|---" * len(headings) + "|"]
        for name, baseline in question.rows.items():
            start = [
                ROWS[name].title,
                str(len(results[name])),
                ROWS[baseline].title if baseline else "",
            ]
            lines.append(
                _line(start + [_cell(results, name, baseline, m) for m in question.measures])
            )
        if any(len(results[name]) > 1 for name in question.rows):
            ranges = [_widest_range(results, question, m) for m in question.measures]
            lines.append(_line(["Widest range of one row's seeds", "", "", *ranges]))
        backbones = {r.run["backbone_digest"] for name in question.rows for r in results[name]}
        if len(backbones) > 1:
            lines += ["", f"These rows are on {len(backbones)} separate trainings of A's backbone."]
        lines.append("")
    return "\n".join(lines)


def plot(results: Results, file: Path) -> None:
    heights = [2 + len(q.measures) * (len(q.rows) - 1) / 2 for q in QUESTIONS]
    figure = Plot(figsize=(8, 0.3 * sum(heights) + 4), layout="constrained")
    panels = figure.subplots(len(QUESTIONS), height_ratios=heights, squeeze=False)[:, 0]
    for axes, question in zip(panels, QUESTIONS, strict=True):
        _panel(axes, question, results)
    panels[-1].set_xlabel("Gain in percentage points (for EER, its fall), with the 95% interval")
    save_figure(figure, file)


def _panel(axes: Axes, question: Question, results: Results) -> None:
    compared = {name: baseline for name, baseline in question.rows.items() if baseline}
    for n, (measure, heading) in enumerate(question.measures.items()):
        offset, points = 0.8 * ((n + 0.5) / len(question.measures) - 0.5), []
        for y, (name, baseline) in enumerate(compared.items()):
            if change := _change(results, name, baseline, measure):
                gain = -change[0] if measure.endswith("/eer") else change[0]
                points.append((100 * gain, y + offset, 100 * change[1]))
        if points:
            gains, ys, margins = zip(*points, strict=True)
            colour = COLOURS[n % len(COLOURS)]
            axes.errorbar(gains, ys, xerr=margins, fmt=MARKERS[n], ms=4, c=colour, label=heading)
    labels = [f"{ROWS[name].title}\n− {ROWS[other].title}" for name, other in compared.items()]
    axes.set_yticks(range(len(compared)), labels, fontsize=9)
    axes.set_ylim(len(compared) - 0.5, -0.5)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_title(question.title, loc="left", fontsize=11)
    if axes.containers:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)


def _cell(results: Results, name: str, baseline: str | None, measure: str) -> str:
    if not (figure := _over_seeds(results[name], measure)):
        return "too few pairs" if results[name] else "not run"
    change = _change(results, name, baseline, measure) if baseline else None
    interval = f" ({100 * change[0]:+.2f} ± {100 * change[1]:.2f})" if change else ""
    return f"{100 * figure.value:.2f}{interval}"


def _widest_range(results: Results, question: Question, measure: str) -> str:
    """The intervals resample people only, so this shows what the seed adds."""
    rows = [[figure.value for figure in _by_seed(results[name], measure)] for name in question.rows]
    ranges = [max(values) - min(values) for values in rows if len(values) > 1]
    return f"{100 * max(ranges):.2f}" if ranges else ""


def _change(results: Results, name: str, baseline: str, measure: str) -> tuple[float, float] | None:
    ours, theirs = (_over_seeds(results[row], measure) for row in (name, baseline))
    return difference(ours, theirs) if ours and theirs and ours.replicates else None


def _over_seeds(records: list[Record], measure: str) -> Figure | None:
    return mean(figures) if (figures := _by_seed(records, measure)) else None


def _by_seed(records: list[Record], measure: str) -> list[Figure]:
    return [record.figures[measure] for record in records if measure in record.figures]


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
