"""Verification metrics on squared L2 distances. A pair is accepted at or below a threshold."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np


def best_threshold(distances: np.ndarray, same: np.ndarray) -> float:
    """The most accurate threshold, halfway between two distances. Of equals, the strictest."""
    values = np.unique(distances)
    candidates = np.concatenate([[-np.inf], (values[:-1] + values[1:]) / 2, [np.inf]])
    true_accepts = np.searchsorted(np.sort(distances[same]), candidates, side="right")
    false_accepts = np.searchsorted(np.sort(distances[~same]), candidates, side="right")
    return float(candidates[np.argmax(true_accepts - false_accepts)])


def fold_decisions(distances: np.ndarray, same: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Whether each pair is accepted, at the threshold that is best on the folds it isn't in."""
    accepted = np.zeros(len(distances), bool)
    for fold in np.unique(folds):
        tested = folds == fold
        accepted[tested] = distances[tested] <= best_threshold(distances[~tested], same[~tested])
    return accepted


@dataclass(frozen=True)
class Roc:
    """The corners of an exact ROC curve, from (0, 0) to (1, 1), and how many pairs made it.

    Without both kinds of pair there is no curve, and every rate is None.
    """

    far: np.ndarray
    tar: np.ndarray
    genuine: int
    impostors: int

    @classmethod
    def from_distances(cls, genuine: np.ndarray, impostor_blocks: Iterable[np.ndarray]) -> Self:
        """The impostors come in blocks and are only counted, so there can be billions of them."""
        values, counts = np.unique(genuine, return_counts=True)
        # The curve rises only at a genuine distance: a corner just below each, and one at it.
        below, up_to, impostors = np.zeros_like(counts), np.zeros_like(counts), 0
        for block in impostor_blocks:
            block = np.sort(block)
            below += np.searchsorted(block, values, side="left")
            up_to += np.searchsorted(block, values, side="right")
            impostors += len(block)
        if not impostors or not len(genuine):
            return cls(np.empty(0), np.empty(0), len(genuine), impostors)
        accepted = np.cumsum(counts)
        far = np.column_stack([below, up_to]).ravel() / impostors
        tar = np.column_stack([accepted - counts, accepted]).ravel() / len(genuine)
        return cls(np.r_[0, far, 1], np.r_[0, tar, 1], len(genuine), impostors)

    @property
    def auc(self) -> float | None:
        return float(np.trapezoid(self.tar, self.far)) if len(self.far) else None

    @property
    def eer(self) -> float | None:
        """The rate at which the curve crosses FAR = 1 − TAR."""
        return float(np.interp(1, self.far + self.tar, self.far)) if len(self.far) else None

    def tar_at_far(self, far: float) -> float | None:
        """The best TAR whose FAR does not exceed `far`; None if a single false accept would."""
        resolved = len(self.far) and 1 / self.impostors <= far
        return float(self.tar[self.far <= far].max()) if resolved else None
