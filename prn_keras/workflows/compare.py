"""`compare`: evaluations side by side, with intervals."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_tools.errors import InputError
from data_tools.progress import progress
from data_tools.sources.folder import FIGURES_FILE, plain_name, without_roots
from data_tools.writing import Output
from prn_keras.evaluation.identification import Identification
from prn_keras.evaluation.record import Evaluation
from prn_keras.evaluation.resampling import Figure, number_people, resample_lists, roc_band
from prn_keras.evaluation.search_resampling import resample_searches
from prn_keras.reporting.comparison import (
    COMPARISON_ENDINGS,
    TABLE_ENDINGS,
    Curves,
    write_comparison,
)
from prn_keras.reporting.evaluation_folder import (
    FILES,
    MOST_SCORES,
    SCORES,
    data_title,
    read_evaluation,
    read_scores,
    read_searches,
)
from prn_keras.reporting.plots.curves import MOST_CORNERS
from prn_keras.reporting.tables import cautions, figure_title, short_names
from prn_keras.scores.pairs import Pairs


def compare(
    evaluations: Iterable[str | PathLike[str]],
    out: str | PathLike[str] | None = None,
    *,
    title: str | None = None,
    conditions: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Each figure with its 95% interval, and each difference from the first with a paired one.

    Args:
        evaluations: Folders that `evaluate` wrote as its `out`, all of the same pairs.
        out: A page (.html), the curves (.pdf, .svg, .png), or the table (.csv, .tex).
        title: Of the curves and the page; by default the data's name.
        conditions: Take evaluations of different pairs or photos too. A difference is then from the
            first evaluation of the same pairs, if there is one.
        overwrite: Replace `out` even if prn-keras did not write it.

    Returns what `prn compare --json` prints.

    >>> for model in "AC":
    ...     figures = evaluate("folder", "prepared", model=f"runs/{model}", out=f"scores/{model}")
    >>> first = compare(["scores/A", "scores/C"])["differences"][0]
    >>> first["name"], first["against"], first["figure"]
    ('C', 'A', 'auc')
    """
    if isinstance(evaluations, str | PathLike):
        evaluations = [evaluations]
    folders = [Path(each) for each in evaluations]
    if not folders or len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError("give one evaluation or more, and each of them once")
    output = None if out is None else _output(Path(out), overwrite)
    stored = dict(zip(short_names(folders), map(_figures_in, folders), strict=True))
    if not conditions:
        _check_same_photos(folders, [figures.get("photos_digest") for figures in stored.values()])

    resampled: dict[str, dict[str, Figure]] = {}
    baseline_of: dict[str, str] = {}
    baselines: dict[object, tuple[str, dict[str, int]]] = {}
    curves = Curves()
    for folder, name in progress(
        zip(folders, stored, strict=True), len(folders), "Resampling", "evaluation"
    ):
        benchmark = stored[name]["benchmark"]
        searches = read_searches(folder, stored[name])
        names, lists = _read_pairs(folder, stored[name], may_lack=bool(searches))
        pairs = _digest(names, lists) if lists else _probes_digest(stored[name], searches)
        if pairs not in baselines:
            if baselines and not conditions:
                raise _other_data(folder, "pairs", folders[0])
            numbers = number_people(benchmark, names, lists).tolist() if lists else []
            baselines[pairs] = name, dict(zip(names, numbers, strict=True))
        # The baseline's numbers serve all, so that their draws are paired.
        baseline_of[name], person_of = baselines[pairs]
        people = np.array([person_of[each] for each in names])

        resampled[name] = resample_lists(benchmark, lists, people) if lists else {}
        if searches:
            resampled[name] |= resample_searches(searches)
            curves.searches[name] = searches
        if not resampled[name]:
            raise InputError(f"{folder}: has too few people to resample")
        if lists and output and output.ending not in TABLE_ENDINGS:
            curves.rocs[name] = lists[0].roc().thinned(MOST_CORNERS)
            curves.bands[name] = roc_band(lists[0], people)

    data = [data_title(stored[name]) for name, _ in baselines.values()]
    result = {"data": ", ".join(dict.fromkeys(data)), **_table(stored, resampled, baseline_of)}
    if output:
        write_comparison(result, curves, output, title)
    return result


def _table(
    stored: dict[str, Evaluation],
    resampled: dict[str, dict[str, Figure]],
    baseline_of: dict[str, str],
) -> dict[str, Any]:
    """The values, intervals and differences of the figures that every evaluation gives."""
    every = dict.fromkeys(figure for each in resampled.values() for figure in each)
    shared = [figure for figure in every if all(figure in each for each in resampled.values())]
    if not shared:
        raise InputError("these evaluations have no figure in common")
    evaluations, differences, notes = [], [], []
    for name, found in resampled.items():
        figures = {f: {"value": found[f].value, **found[f].interval()} for f in shared}
        evaluations.append({"name": name, "model": stored[name].get("model"), "figures": figures})
        notes += [f"{name}: {line}" for line in cautions(stored[name])]
        if lacking := [figure_title(figure) for figure in every if figure not in found]:
            notes.append(f"{name}: Left out, as it has no interval for them: {', '.join(lacking)}.")
        if (baseline := baseline_of[name]) == name:
            continue
        for figure in shared:
            change = found[figure].less(resampled[baseline][figure])
            about = {"name": name, "against": baseline, "figure": figure}
            differences.append(about | {"difference": change.value} | change.interval(lowest=-1))
    return {"evaluations": evaluations, "differences": differences, "notes": notes}


def _output(file: Path, overwrite: bool) -> Output:
    real = file.resolve()
    if real.name in FILES and (real.parent / FIGURES_FILE).exists():
        raise InputError(f"{file}: belongs to an evaluation; choose another --out")
    return Output(file, "the comparison", COMPARISON_ENDINGS, overwrite)


def _figures_in(folder: Path) -> Evaluation:
    if not (figures := read_evaluation(folder / FIGURES_FILE)):
        raise InputError(f"{folder}: not a folder that `prn evaluate --out` wrote")
    return figures


def _read_pairs(folder: Path, figures: Evaluation, may_lack: bool) -> tuple[list[str], list[Pairs]]:
    """A search `may_lack` them: it has no 1:1 lists, or more pairs than are written."""
    if may_lack and not 0 < figures.get("pairs", 0) <= MOST_SCORES:
        return [], []
    names, lists = read_scores(folder)
    main = lists[:1] if figures["benchmark"] == "cfp" else lists
    if sum(len(pairs.same) for pairs in main) != figures["pairs"]:
        raise InputError(
            f"{folder / SCORES}: does not have the {figures['pairs']:,} pairs that were scored"
        )
    return list(map(plain_name, without_roots(names))), lists


def _check_same_photos(folders: Sequence[Path], digests: Sequence[str | None]) -> None:
    """Refuses evaluations of different photos, as far as their digests are known."""
    known = [(folder, digest) for folder, digest in zip(folders, digests, strict=True) if digest]
    for folder, digest in known[1:]:
        if digest != known[0][1]:
            raise _other_data(folder, "photos", known[0][0])


def _other_data(folder: Path, what: str, first: Path) -> InputError:
    return InputError(
        f"{folder}: was scored on other {what} than {first}; --conditions sets them side by side"
    )


def _digest(names: Sequence[str], lists: Sequence[Pairs]) -> tuple[int, ...]:
    """The same for any order of the pairs, and of a pair's two sides."""
    of_name, sums = pd.util.hash_array(np.array(names, object)), []
    for pairs in lists:
        sums.append(
            int(pd.util.hash_array(of_name[pairs.first] + of_name[pairs.second] + pairs.same).sum())
        )
    return tuple(sums)


def _probes_digest(figures: Evaluation, searches: Sequence[Identification]) -> tuple:
    """The photos' names, and how many probes each gallery has with a mate and in all."""
    counts = [(np.count_nonzero(search.ranks), len(search.ranks)) for search in searches]
    return figures["pairs_digest"], *counts
