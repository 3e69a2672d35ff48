"""The figures of a pair protocol, from a row for each of its photos."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from data_tools.progress import counter_if_slow
from data_tools.protocols.kinds import AllPairs, ListedPairs, PairLists, PhotoSearch, Protocol
from prn_keras.evaluation.scored import Pairs, Scored
from prn_keras.evaluation.templates import listed_distances, pool
from prn_keras.scores.distances import distance_matrix, unit_rows
from prn_keras.scores.metrics import Roc

FALSE_ACCEPT_RATES = ("0.1", "0.01", "0.001", "0.0001", "0.00001")
BLOCK = 1024  # photos a side, in each block of the distance matrix
MOST_EXACT = 2**19  # same-person pairs of a folder; a curve of more is binned

# Given two arrays of photo numbers, which of those pairs count.
PairFilter = Callable[[np.ndarray, np.ndarray], np.ndarray]


def every_pair(i: np.ndarray, j: np.ndarray) -> np.ndarray:
    return np.ones(np.broadcast_shapes(i.shape, j.shape), bool)


def score_pairs(protocol: Protocol, rows: np.ndarray) -> Scored:
    """A figure that the pairs cannot give is None."""
    return pair_scorer(protocol, rows)(every_pair, np.arange(len(rows)))


def pair_scorer(protocol: Protocol, rows: np.ndarray) -> Callable[[PairFilter, np.ndarray], Scored]:
    """Scores the pairs that a filter keeps, among the photos whose numbers are given."""
    match protocol:
        case ListedPairs():
            return _listed_scorer({"": protocol}, rows)
        case PairLists():
            return _listed_scorer(protocol.lists, rows)
        case AllPairs() | PhotoSearch():
            return partial(_score_all, protocol, _names(protocol), rows)
    raise TypeError(f"{type(protocol).__name__} is not a pair protocol")


def roc_figures(roc: Roc) -> dict[str, Any]:
    return {
        "auc": roc.auc,
        "eer": roc.eer,
        "tar_at_far": {rate: roc.tar_at_far(float(rate)) for rate in FALSE_ACCEPT_RATES},
        "pairs": roc.genuine + roc.impostors,
        "same_pairs": roc.genuine,
    }


def _listed_scorer(lists: dict[str, ListedPairs], rows: np.ndarray) -> Callable[..., Scored]:
    videos = (main := next(iter(lists.values()))).videos
    unit, names = (pool(videos, rows), videos.ids) if videos else (unit_rows(rows), _names(main))
    faces = videos.faces[videos.starts[:-1]] if videos else np.arange(len(rows))
    whole = []
    for name, listed in lists.items():
        (first, second), folds = listed.pairs.T, listed.folds
        numbers = None if folds is None else np.unique(folds, return_inverse=True)[1] + 1
        pairs = Pairs(
            first, second, listed.same, listed_distances(unit, first, second), numbers, name
        )
        # The thresholds come from all the pairs, kept or not: a system has one for every pose.
        whole.append((pairs, pairs.right()))

    def score(keep: PairFilter, among: np.ndarray) -> Scored:
        inside, blocks, curves, each = np.isin(faces, among), [], {}, {}
        for pairs, right in whole:
            i, j = pairs.first, pairs.second
            blocks.append(
                block := pairs.where(kept := inside[i] & inside[j] & keep(faces[i], faces[j]))
            )
            curves[pairs.list or "All pairs"] = roc = block.roc()
            each[pairs.list] = (
                {} if right is None else _accuracy(right[kept], block.fold)
            ) | roc_figures(roc)
        figures = next(iter(each.values())) | ({"protocols": each} if len(each) > 1 else {})
        return Scored(figures, curves, names, faces, lambda: blocks)

    return score


def _accuracy(right: np.ndarray, folds: Any) -> dict[str, float | None]:
    by_fold = [right[folds == fold].mean() for fold in np.unique(folds)]
    return {
        "accuracy": float(right.mean()) if by_fold else None,
        "accuracy_std": float(np.std(by_fold)) if by_fold else None,
    }


def _score_all(
    protocol: AllPairs | PhotoSearch,
    names: np.ndarray,
    rows: np.ndarray,
    keep: PairFilter,
    among: np.ndarray,
) -> Scored:
    labels, first, second = protocol.labels, among, among
    if isinstance(protocol, PhotoSearch):
        first, second = among[among < protocol.probes], among[among >= protocol.probes]

    def blocks(same: bool) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """All same-person, or all different-person, pairs i < j, a block at a time."""
        for i, j in _block_pairs(first, second, labels if same else None):
            wanted = (i[:, None] < j) & ((labels[i, None] == labels[j]) == same)
            wanted &= keep(i[:, None], j)
            if wanted.any():
                yield i, j, wanted, distance_matrix(rows[i], rows[j])[wanted]

    def pairs() -> Iterator[Pairs]:
        for same in (True, False):
            for i, j, wanted, distances in blocks(same):
                row, column = np.nonzero(wanted)
                yield Pairs(i[row], j[column], np.full(len(row), same), distances)

    genuine, impostors = ((block[-1] for block in blocks(same)) for same in (True, False))
    same_pairs = np.bincount(labels[second], minlength=labels.max() + 1)[labels[first]].sum()
    if first is second:  # each was counted from both sides
        same_pairs //= 2
    if same_pairs > MOST_EXACT:
        roc = Roc.binned(genuine, impostors)
    else:
        roc = Roc.from_distances(np.concatenate([np.empty(0), *genuine]), impostors)
    return Scored(roc_figures(roc), {"All pairs": roc}, names, np.arange(len(rows)), pairs)


def _block_pairs(
    first: np.ndarray, second: np.ndarray, labels: np.ndarray | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The blocks of photo numbers that hold a pair i < j and, given `labels`, share a person."""
    if not (len(first) and len(second)):
        return
    left, right = (np.split(side, range(BLOCK, len(side), BLOCK)) for side in (first, second))
    left_start, left_end = np.transpose([block[[0, -1]] for block in left])[:, :, None]
    right_start, right_end = np.transpose([block[[0, -1]] for block in right])
    needed = right_end >= left_start
    if labels is not None:  # they ascend, so the blocks' ends tell
        needed &= labels[right_start] <= labels[left_end]
        needed &= labels[left_start] <= labels[right_end]
    total = int(np.array(list(map(len, left))) @ needed @ list(map(len, right)))
    with counter_if_slow(total, "Scoring", "pair") as bar:
        for m, n in np.argwhere(needed):
            yield left[m], right[n]
            bar.update(len(left[m]) * len(right[n]))


def _names(protocol: Protocol) -> np.ndarray:
    return np.array([photo.name for photo in protocol.photos], object)
