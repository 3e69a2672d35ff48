"""Results as text for the terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


def figures_table(figures: Mapping[str, Any]) -> str:
    """What `evaluate` returned, as `prn evaluate` prints it."""
    rows = [["Pairs", f"{figures['pairs']:,}"], ["Missing faces", f"{figures['missing_faces']:,}"]]
    if "accuracy" in figures:
        rows.append(["Accuracy", f"{figures['accuracy']:.2%} ± {figures['accuracy_std']:.2%}"])
    rows += [["AUC", f"{figures['auc']:.5f}"], ["EER", _rate(figures["eer"])]]
    rows += [[f"TAR at FAR {far}", _rate(tar)] for far, tar in figures["tar_at_far"].items()]
    by_pose = f"\n\n{_by_pose(figures['by_pose'])}" if "by_pose" in figures else ""
    return _columns(rows) + by_pose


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


def run_report(run: Mapping[str, Any], folder: str) -> str:
    head = (
        f"{folder}: model {run['model']}, {run['training_faces']} faces of {run['people']} people"
    )
    rows = [[stage, _rate(value)] for stage, value in run["validation_accuracy"].items()]
    return f"{head}\n{_columns([['Stage', 'Validation accuracy'], *rows])}" if rows else head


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
  prn prepare YOUR_PHOTOS prepared/mine        # a folder per person
  prn train --model C --data prepared/mine --out runs/C --preset cpu"""


def _rate(value: float | None) -> str:
    return "too few" if value is None else f"{value:.2%}"


def _columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
