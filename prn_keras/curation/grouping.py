"""Sorting unlabelled faces by person, at a distance that follows from a model's calibration."""

import numpy as np

from prn_keras.curation.likeness import Likeness
from prn_keras.curation.linkage import link
from prn_keras.scores.poor_photos import PENALTY, TOO_POOR, PoorPhotos
from prn_keras.scores.spread import Spread

STRAYS = 0.15  # the chance that a lone face lies within the distance of someone else
LOOSEST_FAR = 0.001
FEWEST_PEOPLE = 20  # with several faces, for their own spread to count


def default_threshold(spread: Spread, rows: np.ndarray, doubts: np.ndarray) -> float:
    """The more people, the more lookalikes. A first, strict grouping says how many there are."""
    if not len(rows):
        return spread.threshold(LOOSEST_FAR)
    groups = link(rows, spread.threshold(min(LOOSEST_FAR, STRAYS / len(rows))), doubts)
    far = min(LOOSEST_FAR, STRAYS / len(groups))
    if sum(len(group) > 1 for group in groups) < FEWEST_PEOPLE:
        return spread.threshold(far)
    one_each = rows[[group[0] for group in groups]]
    return Likeness.of(one_each, np.arange(len(groups)), spread).distance(far)


def judge_quality(poor: PoorPhotos | None, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each unit row: whether it is too poor to judge at all, and its doubt for `link`.

    Two equally poor faces' doubts multiply to the penalty that `verify` gives them.
    """
    if poor is None:
        return np.zeros(len(rows), bool), np.zeros(len(rows))
    drift = poor.drift(rows).max(axis=1)
    return drift >= TOO_POOR, np.sqrt(PENALTY * np.maximum(drift**2 - poor.allowance, 0))
