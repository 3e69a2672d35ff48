"""The figures of a pair protocol, from a row for each of its photos."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from data_tools.protocols.kinds import AllPairs, ListedPairs
from prn_keras.evaluation.metrics import Roc, distance_matrix, fold_decisions, paired_distances

FALSE_ACCEPT_RATES = ("0.1", "0.01", "0.001", "0.0001", "0.00001")
BLOCK = 2048  # photos a side, in each block of the distance matrix

# Given two arrays of photo numbers, which of those pairs count.
PairFilter = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _every_pair(i: np.ndarray, j: np.ndarray) -> np.ndarray:
    return np.ones(np.broadcast_shapes(i.shape, j.shape), bool)


def score_pairs(
    protocol: ListedPairs | AllPairs, rows: np.ndarray, keep: PairFilter = _every_pair
) -> tuple[dict[str, Any], Roc]:
    """The figures and the ROC curve. A figure that the pairs cannot give is None."""
    if isinstance(protocol, ListedPairs):
        figures, roc = _score_listed(protocol, rows, keep(*protocol.pairs.T))
    else:
        genuine = np.concatenate(list(_all_pairs(rows, protocol.labels, keep, same=True)))
        impostors = _all_pairs(rows, protocol.labels, keep, same=False)
        figures, roc = {}, Roc.from_distances(genuine, impostors)
    return figures | {
        "auc": roc.auc,
        "eer": roc.eer,
        "tar_at_far": {rate: roc.tar_at_far(float(rate)) for rate in FALSE_ACCEPT_RATES},
        "pairs": roc.genuine + roc.impostors,
        "same_pairs": roc.genuine,
    }, roc


def _score_listed(
    protocol: ListedPairs, rows: np.ndarray, kept: np.ndarray
) -> tuple[dict[str, Any], Roc]:
    distances, same, folds = (
        paired_distances(*rows[protocol.pairs.T]),
        protocol.same,
        protocol.folds,
    )
    # The thresholds come from all the pairs, kept or not: a system has one for every pose.
    right = fold_decisions(distances, same, folds) == same
    by_fold = [right[kept & (folds == fold)].mean() for fold in np.unique(folds[kept])]
    figures = {
        "accuracy": float(right[kept].mean()) if by_fold else None,
        "accuracy_std": float(np.std(by_fold)) if by_fold else None,
    }
    return figures, Roc.from_distances(distances[kept & same], [distances[kept & ~same]])


def _all_pairs(
    rows: np.ndarray, labels: np.ndarray, keep: PairFilter, same: bool
) -> Iterator[np.ndarray]:
    """The distances of all same-person, or all different-person, pairs i < j, a block at a time."""
    blocks = np.split(np.arange(len(rows)), range(BLOCK, len(rows), BLOCK))
    for position, i in enumerate(blocks):
        for j in blocks[position:]:
            if same and labels[j[0]] > labels[i[-1]]:  # the labels ascend, so no more can match
                break
            wanted = (i[:, None] < j) & ((labels[i, None] == labels[j]) == same)
            yield distance_matrix(rows[i], rows[j])[wanted & keep(i[:, None], j)]
