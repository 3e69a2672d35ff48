"""Results as text for the terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from prn_keras.reporting.paper_figures import paper_figures

RATES = {"tar_at_far": "TAR at FAR", "tpir_at_fpir": "TPIR at FPIR", "rank": "Rank"}
COUNTS = {
    "splits": "1:1 splits",
    "galleries": "1:N galleries",
    "pairs": "Pairs",
    "missing_faces": "Missing faces",
}


def figures_table(figures: Mapping[str, Any]) -> str:
    """What `evaluate` returned, as `prn evaluate` prints it."""
    each = figures.get("protocols", {"Measured": figures})
    # The top level repeats the first protocol, and counts the missing faces of the whole set.
    columns = [figure_texts(listed) for listed in (figures, *list(each.values())[1:])]
    rows = [["", *each], *([name, *(c.get(name, "") for c in columns)] for name in columns[0])]
    notes = [
        f"{key.capitalize()}: {figures[key]}" for key in ("layout", "labels") if key in figures
    ]
    if papers := {_title(key): rates for key, rates in paper_figures(figures).items()}:
        rows[0] += ["The paper's A", "The paper's B", "The paper's C"]
        for row in rows[1:]:
            row += [f"{100 * rate:.4g}%" for rate in papers.get(row[0], ())] or [""] * 3
        notes.append("The paper's figures are as Kang et al. report them, from 2.8 million faces.")
    if figures.get("mirror"):
        notes.append("Each face was averaged with its mirror image.")
    if figures.get("aligned_again"):
        notes.append("The crops were aligned again, as this model needs (--align paper).")
    by_pose = [_by_pose(figures["by_pose"])] if "by_pose" in figures else []
    if by_pose and len(each) > 1:
        by_pose[0] = f"{next(iter(each))} by pose:\n{by_pose[0]}"
    return "\n\n".join(filter(None, [_columns(rows), "\n".join(notes), *by_pose]))


def figure_texts(figures: Mapping[str, Any]) -> dict[str, str]:
    """Each figure's title and text."""
    texts = {title: f"{figures[key]:,}" for key, title in COUNTS.items() if key in figures}
    if "accuracy" in figures:
        texts["Accuracy"] = f"{figures['accuracy']:.2%} ± {figures['accuracy_std']:.2%}"
    if "auc" in figures:
        texts |= {"AUC": f"{figures['auc']:.5f}", "EER": _rate(figures["eer"])}
    for kind in RATES:
        means_of = figures.get("splits" if kind == "tar_at_far" else "galleries", 1)
        for key, rate in figures.get(kind, {}).items():
            spread = (
                f" ± {figures[f'{kind}_std'][key]:.2%}" if means_of > 1 and rate is not None else ""
            )
            texts[_title(f"{kind} {key}")] = _rate(rate) + spread
    return texts


def _title(key: str) -> str:
    kind, _, level = key.partition(" ")
    return f"{RATES[kind]} {level}" if level else kind.capitalize()


def _by_pose(bands: Mapping[str, Mapping[str, Any]]) -> str:
    rates = {"accuracy": "Accuracy", "eer": "EER"}
    rates = {key: title for key, title in rates.items() if key in bands["0-30"]}
    rows = [["Larger |yaw|", "Pairs", "Same", *rates.values(), "TAR at FAR 0.01"]]
    for name, band in bands.items():
        values = [*(band[key] for key in rates), band["tar_at_far"]["0.01"]]
        rows.append([name, f"{band['pairs']:,}", f"{band['same_pairs']:,}", *map(_rate, values)])
    return _columns(rows)


def pose_table(poses: Mapping[str, Sequence[float]]) -> str:
    rows = [[*(f"{angle:6.1f}" for angle in pose), path] for path, pose in poses.items()]
    return _columns([["  Roll", "   Yaw", " Pitch", "Photo"], *rows])


def verdict(result: Any) -> str:
    answer = "The same person" if result.same else "Different people"
    return (
        f"{answer}: the distance is {result.distance:.3f}, and the threshold {result.threshold:.3f}"
    )


def threshold_note(origin: str, far: float | None) -> str:
    if far is None:
        return f"The threshold is {origin}; `prn calibrate` fits one to your photos"
    text = f"The threshold accepts {100 * far:g}% of the pairs of different people among {origin}"
    if origin in ("validation faces", "training faces"):
        text += ". The model trained on those people, so it will accept more strangers"
        text += ": see `prn calibrate`"
    return text


def matches_table(matches: Sequence[Any]) -> str:
    rows = [[m.path, m.person or "nobody", f"{m.distance:.3f}"] for m in matches]
    return _columns([["Photo", "Person", "Distance"], *rows])


def run_report(run: Mapping[str, Any], folder: str) -> str:
    head = (
        f"{folder}: model {run['model']}, {run['training_faces']} faces of {run['people']} people"
    )
    rows = [[stage, _rate(value)] for stage, value in run["validation_accuracy"].items()]
    return f"{head}\n{_columns([['Stage', 'Validation accuracy'], *rows])}" if rows else head


def import_report(run: Mapping[str, Any], folder: str) -> str:
    about = run["imported"]
    shape, (stride, _) = "×".join(map(str, about["map_shape"])), about["stride"]
    return (
        f"{folder}: model A from {about['source']}, for faces with --align {run['align']}\n"
        f"The PRN's map is {about['map']}: {shape}, with a stride of {stride:g} pixels"
    )


def demo_report(results: Mapping[str, Mapping[str, Any]], folder: str) -> str:
    out, pairs = Path(folder), next(iter(results.values()))["pairs"]
    rows = [
        [name, f"{figures['auc']:.3f}", _rate(figures["eer"]), _rate(figures["tar_at_far"]["0.01"])]
        for name, figures in results.items()
    ]
    return f"""
Verification of people the models never saw ({pairs:,} pairs of ORL photos):

{_columns([["Embedding", "AUC", "EER", "TAR at FAR 0.01"], *rows])}

ROC curves: {out / "roc.png"}
So few faces show that every step works. They are too few to rank the models.

Try next:
  prn evaluate folder {out / "photos/unseen"} --model {out / "C"}
  prn explain {out / "C"} {out / "photos/unseen/s31/1.pgm"} --out pairs.png
  prn report {out / "A"} {out / "B"} {out / "C"} --out report.html
  prn prepare YOUR_PHOTOS prepared/mine        # a folder per person
  prn train --model C --data prepared/mine --out runs/C --preset cpu"""


def _rate(value: float | None) -> str:
    return "too few" if value is None else f"{value:.2%}"


def _columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
