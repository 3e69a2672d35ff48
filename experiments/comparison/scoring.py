"""Figures with their replicates over people, from faces that are already embedded."""

import numpy as np

from data_tools.protocols.kinds import ListedPairs
from prn_keras.evaluation.resampling import Figure, resample, share_of
from prn_keras.evaluation.scored import Pairs
from prn_keras.evaluation.templates import listed_distances
from prn_keras.inference.distances import distance_matrix

NAMES = {"eer": "eer", "tar_at_far_0.01": "tar"}


def score_all_pairs(
    name: str,
    rows: np.ndarray,
    labels: np.ndarray,
    keep: np.ndarray | None = None,
    names: dict[str, str] = NAMES,
) -> dict[str, Figure]:
    """Keyed `NAME/eer` and `NAME/tar`. `keep` (faces, faces) says which pairs count."""
    i, j = np.nonzero(np.triu(np.ones((len(rows),) * 2, bool) if keep is None else keep, 1))
    found = resample(Pairs(i, j, labels[i] == labels[j], distance_matrix(rows, rows)[i, j]), labels)
    return {f"{name}/{short}": found[key] for key, short in names.items() if key in found}


def lfw_accuracy(rows: np.ndarray, lfw: ListedPairs) -> Figure:
    people, (first, second) = (
        np.unique([p.person for p in lfw.photos], return_inverse=True)[1],
        lfw.pairs.T,
    )
    pairs = Pairs(first, second, lfw.same, listed_distances(rows, first, second), lfw.folds)
    return share_of(np.asarray(pairs.right()), pairs, people)
