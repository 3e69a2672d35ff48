"""Judging a model on faces that it did not train on: its figures, its mix, and a collapse."""

from typing import Any, NamedTuple

import numpy as np

from prn_keras.scores.distances import from_cosines
from prn_keras.scores.metrics import Roc

WEIGHTS = np.arange(21) / 20
CHANCE, NEAR_CHANCE = 0.5, 0.4  # equal error rates
FEWEST_PAIRS_TO_JUDGE = 20


class Pairs(NamedTuple):
    """All pairs of some faces or, with `probes`, each of the first so many against the rest."""

    labels: np.ndarray
    probes: int | None = None

    def distances(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the same-person pairs, and of the others, from unit rows."""
        first, second = slice(self.probes), slice(self.probes, None)
        numbers, rows = np.arange(len(rows)), np.nan_to_num(rows.astype(float))
        counted = numbers[first, None] < numbers[second]
        same = self.labels[first, None] == self.labels[second]
        distances = from_cosines(rows[first] @ rows[second].T)
        return distances[counted & same], distances[counted & ~same]

    def roc(self, rows: np.ndarray) -> Roc:
        genuine, impostors = self.distances(rows)
        return Roc.from_distances(genuine, [impostors])

    def best_weight(self, first: np.ndarray, second: np.ndarray, most: float) -> float:
        """Of the `second` rows in a mix: the smallest that gets 90% of the largest gain in AUC."""
        both = list(zip(self.distances(first), self.distances(second), strict=True))
        weights, aucs = WEIGHTS[most >= WEIGHTS], []
        for w in weights:
            genuine, impostors = (
                (1 - w) * by_first + w * by_second for by_first, by_second in both
            )
            aucs.append(Roc.from_distances(genuine, [impostors]).auc or 0)
        gains = np.array(aucs) - aucs[0]
        return float(weights[np.argmax(gains >= 0.9 * gains.max())])


def has_collapsed(after: Roc, before: Roc | None) -> bool:
    """Whether it has lost half of its start's lead over chance or, with no start, has no lead."""
    if after.eer is None or after.genuine < FEWEST_PAIRS_TO_JUDGE:
        return False
    if before is None or before.eer is None:
        return after.eer > NEAR_CHANCE
    return before.eer < NEAR_CHANCE and after.eer > (before.eer + CHANCE) / 2


def figures_of(roc: Roc) -> dict[str, Any]:
    return {"eer": roc.eer, "tar_at_far": {str(far): roc.tar_at_far(far) for far in (0.01, 0.001)}}
