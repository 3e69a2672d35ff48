"""The study's tables and plot, from its results files alone."""

from pathlib import Path

from matplotlib.figure import Figure as Plot

from comparison.design import QUESTIONS, ROWS, USUAL, Question
from comparison.records import Record, read_record, study_file
from prn_keras.evaluation.resampling import Figure, mean_figure
from prn_keras.reporting.plots.saving import COLOURS, save_figure

Results = dict[str, list[Record]]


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
        headings = ["Backbone", "Row", "Seeds", "Against", *question.measures.values()]
        lines += [f"### {question.title}", "", _line(headings), "|---" * len(headings) + "|"]
        for name, baseline in question.rows.items():
            start = [
                _backbone(name),
                ROWS[name].title,
                str(len(results[name])),
                ROWS[baseline].title if baseline else "",
            ]
            lines.append(
                _line(start + [_cell(results, name, baseline, m) for m in question.measures])
            )
        if any(len(results[name]) > 1 for name in question.rows):
            ranges = [_widest_range(results, question, m) for m in question.measures]
            lines.append(_line(["", "Widest range of one row's seeds", "", "", *ranges]))
        own = [name for name in question.rows if not ROWS[name].pretrained]
        backbones = {r.run["backbone_digest"] for name in own for r in results[name]}
        if len(backbones) > 1:
            lines += ["", f"These rows are on {len(backbones)} separate trainings of A's backbone."]
        lines.append("")
    return "\n".join(lines)


def plot(results: Results, file: Path) -> None:
    """Every comparison once, with a panel for each of the usual measures."""
    every = dict.fromkeys(
        (name, other) for q in QUESTIONS for name, other in q.rows.items() if other
    )
    compared = [(name, other) for name, other in every if results[name] and results[other]]
    compared.sort(key=lambda pair: (ROWS[pair[0]].tuned, not ROWS[pair[0]].pretrained))
    figure = Plot(figsize=(10, 1.1 + 0.24 * len(compared)), layout="constrained")
    panels = figure.subplots(1, len(USUAL), sharey=True)
    for axes, (measure, heading) in zip(panels, USUAL.items(), strict=True):
        for y, (name, other) in enumerate(compared):
            if change := _change(results, name, other, measure):
                gain = 100 * change.value * (-1 if measure.endswith("/eer") else 1)
                colour = COLOURS[2 if ROWS[name].tuned else not ROWS[name].pretrained]
                axes.errorbar(gain, y, xerr=100 * change.margin, fmt="o", ms=4, color=colour)
        axes.axvline(0, color="black", linewidth=0.6)
        axes.grid(axis="y", alpha=0.3)
        axes.set_title(heading, fontsize=10)
    labels = [
        f"{_backbone(name)}: {ROWS[name].title} − {ROWS[other].title}" for name, other in compared
    ]
    panels[0].set_yticks(range(len(compared)), labels, fontsize=9)
    panels[0].invert_yaxis()
    figure.supxlabel("Gain in points (for EER, its fall), with the 95% interval", fontsize=10)
    save_figure(figure, file)


def _backbone(name: str) -> str:
    return "Tuned" if ROWS[name].tuned else "Imported" if ROWS[name].pretrained else "cpu"


def _cell(results: Results, name: str, baseline: str | None, measure: str) -> str:
    if not (figure := _over_seeds(results[name], measure)):
        return "too few pairs" if results[name] else "not run"
    change = _change(results, name, baseline, measure) if baseline else None
    interval = f" ({100 * change.value:+.2f} ± {100 * change.margin:.2f})" if change else ""
    return f"{100 * figure.value:.2f}{interval}"


def _widest_range(results: Results, question: Question, measure: str) -> str:
    """The intervals resample people only, so this shows what the seed adds."""
    rows = [[figure.value for figure in _by_seed(results[name], measure)] for name in question.rows]
    ranges = [max(values) - min(values) for values in rows if len(values) > 1]
    return f"{100 * max(ranges):.2f}" if ranges else ""


def _change(results: Results, name: str, baseline: str, measure: str) -> Figure | None:
    ours, theirs = (_over_seeds(results[row], measure) for row in (name, baseline))
    return ours.less(theirs) if ours and theirs else None


def _over_seeds(records: list[Record], measure: str) -> Figure | None:
    return mean_figure(figures) if (figures := _by_seed(records, measure)) else None


def _by_seed(records: list[Record], measure: str) -> list[Figure]:
    return [record.figures[measure] for record in records if measure in record.figures]


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
