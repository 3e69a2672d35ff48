"""The distance at which unlabelled faces are sorted by person."""

import numpy as np

from prn_keras.curation.linkage import link
from prn_keras.scores.judge import COLLECTION_TIGHTENING, Judge
from prn_keras.scores.spread import Spread

STRAYS = 0.15  # the chance that a lone face lies within the distance of someone else
LOOSEST_FAR = 0.001  # however few the people are
FEWEST_PEOPLE = 20  # with several faces, for their own spread to count


def default_threshold(judge: Judge, vectors: np.ndarray, doubts: np.ndarray) -> float:
    """The more people, the more lookalikes. A first, strict grouping says how many there are."""
    if not len(vectors):
        return judge.threshold_at(LOOSEST_FAR)
    groups = link(vectors, judge.threshold_at(min(LOOSEST_FAR, STRAYS / len(vectors))), doubts)
    if sum(len(group) > 1 for group in groups) >= FEWEST_PEOPLE:
        one_of_each = vectors[[group[0] for group in groups]]
        spread = Spread.of_collection(one_of_each, np.arange(len(groups)))
        judge = judge.among(spread, COLLECTION_TIGHTENING)
    return judge.threshold_at(min(LOOSEST_FAR, STRAYS / len(groups)))
