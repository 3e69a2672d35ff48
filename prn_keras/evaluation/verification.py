"""The figures of a pair protocol, from a row for each of its photos."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from data_tools.protocols.kinds import AllPairs, ListedPairs, PairLists, Protocol
from prn_keras.evaluation.metrics import Roc, fold_decisions
from prn_keras.evaluation.scored import Columns, Scored, pair_columns
from prn_keras.evaluation.templates import listed_distances, pool
from prn_keras.inference.distances import distance_matrix, unit_rows

FALSE_ACCEPT_RATES = ("0.1", "0.01", "0.001", "0.0001", "0.00001")
YAW_BANDS = ("0-30", "30-60", "60-90", "undetected")
BLOCK = 2048  # photos a side, in each block of the distance matrix

# Given two arrays of photo numbers, which of those pairs count.
PairFilter = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _every_pair(i: np.ndarray, j: np.ndarray) -> np.ndarray:
    return np.ones(np.broadcast_shapes(i.shape, j.shape), bool)


def score_pairs(protocol: Protocol, rows: np.ndarray, keep: PairFilter = _every_pair) -> Scored:
    """A figure that the pairs cannot give is None."""
    match protocol:
        case ListedPairs():
            return _score_listed(protocol, rows, keep)
        case PairLists():
            return _score_lists(protocol, rows, keep)
        case AllPairs():
            return _score_all(protocol, rows, keep)
    raise TypeError(f"{type(protocol).__name__} is not a pair protocol")


def score_by_pose(protocol: Protocol, rows: np.ndarray, yaw: np.ndarray) -> dict[str, Any]:
    """The figures for each band of a pair's larger |yaw|. An undetected face's yaw is NaN."""
    bands = np.where(np.isnan(yaw), 3, np.digitize(np.abs(yaw), [30, 60]))

    def in_band(band: int) -> PairFilter:
        return lambda i, j: np.maximum(bands[i], bands[j]) == band

    return {
        name: score_pairs(protocol, rows, in_band(n)).figures for n, name in enumerate(YAW_BANDS)
    }


def roc_figures(roc: Roc) -> dict[str, Any]:
    return {
        "auc": roc.auc,
        "eer": roc.eer,
        "tar_at_far": {rate: roc.tar_at_far(float(rate)) for rate in FALSE_ACCEPT_RATES},
        "pairs": roc.genuine + roc.impostors,
        "same_pairs": roc.genuine,
    }


def _score_listed(protocol: ListedPairs, rows: np.ndarray, keep: PairFilter) -> Scored:
    (first, second), same, folds = protocol.pairs.T, protocol.same, protocol.folds
    videos, kept = protocol.videos, keep(first, second)
    distances = listed_distances(pool(videos, rows) if videos else unit_rows(rows), first, second)
    # The thresholds come from all the pairs, kept or not: a system has one for every pose.
    right = fold_decisions(distances, same, folds) == same
    by_fold = [right[kept & (folds == fold)].mean() for fold in np.unique(folds[kept])]
    figures = {
        "accuracy": float(right[kept].mean()) if by_fold else None,
        "accuracy_std": float(np.std(by_fold)) if by_fold else None,
    }
    roc = Roc.from_distances(distances[kept & same], [distances[kept & ~same]])
    names = videos.ids if videos else _names(protocol)
    fold_numbers = np.unique(folds, return_inverse=True)[1] + 1
    scores = {"fold": fold_numbers} | pair_columns(names, first, second, same, distances)
    return Scored(figures | roc_figures(roc), {"All pairs": roc}, [scores])


def _score_lists(protocol: PairLists, rows: np.ndarray, keep: PairFilter) -> Scored:
    each = {name: _score_listed(pairs, rows, keep) for name, pairs in protocol.lists.items()}
    figures = {name: scored.figures for name, scored in each.items()}
    return Scored(
        next(iter(figures.values())) | {"protocols": figures},
        {name: roc for name, scored in each.items() for roc in scored.curves.values()},
        [{"list": name} | block for name, scored in each.items() for block in scored.pair_scores],
    )


def _score_all(protocol: AllPairs, rows: np.ndarray, keep: PairFilter) -> Scored:
    def blocks(same: bool) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """All same-person, or all different-person, pairs i < j, a block at a time."""
        labels, numbers = (
            protocol.labels,
            np.split(np.arange(len(rows)), range(BLOCK, len(rows), BLOCK)),
        )
        for position, i in enumerate(numbers):
            for j in numbers[position:]:
                if same and labels[j[0]] > labels[i[-1]]:  # the labels ascend, so no more can match
                    break
                wanted = (i[:, None] < j) & ((labels[i, None] == labels[j]) == same)
                wanted &= keep(i[:, None], j)
                yield i, j, wanted, distance_matrix(rows[i], rows[j])[wanted]

    def scores(same: bool) -> Iterator[Columns]:
        names = _names(protocol)
        for i, j, wanted, distances in blocks(same):
            row, column = np.nonzero(wanted)
            yield pair_columns(names, i[row], j[column], np.full(len(row), same), distances)

    genuine = np.concatenate([distances for *_, distances in blocks(same=True)])
    roc = Roc.from_distances(genuine, (distances for *_, distances in blocks(same=False)))
    return Scored(roc_figures(roc), {"All pairs": roc}, chain(scores(True), scores(False)))


def _names(protocol: Protocol) -> np.ndarray:
    return np.array([photo.name for photo in protocol.photos], object)
