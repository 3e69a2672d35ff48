"""`compare`: evaluations of the same pairs side by side, with intervals."""

from collections.abc import Iterable, Sequence
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_tools.errors import InputError
from data_tools.progress import progress
from data_tools.sources.folder import FIGURES_FILE, plain_name, without_roots
from data_tools.writing import Output
from prn_keras.evaluation.resampling import number_people, resample_lists
from prn_keras.evaluation.scored import Pairs
from prn_keras.reporting.comparison import COMPARISON_ENDINGS, write_comparison
from prn_keras.reporting.evaluation_folder import (
    FILES,
    SCORES,
    data_title,
    read_evaluation,
    read_scores,
)
from prn_keras.reporting.plots.curves import MOST_CORNERS
from prn_keras.reporting.tables import cautions, short_names


def compare(
    evaluations: Iterable[str | PathLike[str]],
    out: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Each figure with its 95% interval, and each difference from the first with a paired one.

    Args:
        evaluations: Folders that `evaluate` wrote as its `out`, all of the same pairs.
        out: A page (.html), the ROC and DET curves (.pdf, .svg, .png), or the table (.csv, .tex).
        overwrite: Replace `out` even if prn-keras did not write it.

    Returns what `prn compare --json` prints.
    """
    folders = list(
        map(Path, [evaluations] if isinstance(evaluations, str | PathLike) else evaluations)
    )
    if not folders or len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError("give one evaluation or more, and each of them once")
    output = None if out is None else _output(Path(out), overwrite)
    stored = dict(zip(short_names(folders), map(_figures_in, folders), strict=True))
    _check_alike(folders, [figures.get("photos_digest") for figures in stored.values()], "photos")

    resampled, curves, digests = {}, {}, []
    person_of: dict[str, int] = {}
    for folder, (name, figures) in progress(
        zip(folders, stored.items(), strict=True), len(folders), "Resampling", "evaluation"
    ):
        names, lists = read_scores(folder)
        main = lists[:1] if figures["benchmark"] == "cfp" else lists
        if sum(len(pairs.same) for pairs in main) != figures["pairs"]:
            raise InputError(
                f"{folder / SCORES}: does not have the {figures['pairs']:,} pairs that were scored"
            )
        names = list(map(plain_name, without_roots(names)))
        digests.append(_digest(names, lists))
        _check_alike(folders, digests, "pairs")
        if not person_of:  # the baseline's numbers serve all, so that their draws are paired
            numbers = number_people(figures["benchmark"], names, lists).tolist()
            person_of = dict(zip(names, numbers, strict=True))
        people = np.array([person_of[name] for name in names])
        if not (found := resample_lists(figures["benchmark"], lists, people)):
            raise InputError(f"{folder}: has too few people to resample")
        resampled[name], curves[name] = found, lists[0].roc().thinned(MOST_CORNERS)

    baseline, *others = stored
    shared = [
        figure
        for figure in resampled[baseline]
        if all(figure in each for each in resampled.values())
    ]
    result: dict[str, Any] = {
        "data": data_title(stored[baseline]),
        "evaluations": [],
        "differences": [],
    }
    for name, found in resampled.items():
        figures = {f: {"value": found[f].value, **found[f].interval()} for f in shared}
        result["evaluations"].append(
            {"name": name, "model": stored[name].get("model"), "figures": figures}
        )
    for name, figure in product(others, shared):
        change = resampled[name][figure].less(resampled[baseline][figure])
        about = {"name": name, "against": baseline, "figure": figure, "difference": change.value}
        result["differences"].append(about | change.interval(lowest=-1))
    result["notes"] = [
        f"{name}: {line}" for name, each in stored.items() for line in cautions(each)
    ]
    if output:
        write_comparison(result, curves, output)
    return result


def _output(file: Path, overwrite: bool) -> Output:
    real = file.resolve()
    if real.name in FILES and (real.parent / FIGURES_FILE).exists():
        raise InputError(f"{file}: belongs to an evaluation; choose another --out")
    return Output(file, "the comparison", COMPARISON_ENDINGS, overwrite)


def _figures_in(folder: Path) -> dict[str, Any]:
    if not (figures := read_evaluation(folder / FIGURES_FILE)):
        raise InputError(f"{folder}: not a folder that `prn evaluate --out` wrote")
    return figures


def _check_alike(folders: Sequence[Path], digests: Sequence[Any], what: str) -> None:
    """Of those that are known."""
    known = [(folder, digest) for folder, digest in zip(folders, digests, strict=False) if digest]
    for folder, digest in known[1:]:
        if digest != known[0][1]:
            raise InputError(f"{folder}: was scored on other {what} than {known[0][0]}")


def _digest(names: Sequence[str], lists: Sequence[Pairs]) -> list[int]:
    """The same for any order of the pairs, and of a pair's two sides."""
    of_name, sums = pd.util.hash_array(np.array(names, object)), []
    for pairs in lists:
        sums.append(
            int(pd.util.hash_array(of_name[pairs.first] + of_name[pairs.second] + pairs.same).sum())
        )
    return sums
