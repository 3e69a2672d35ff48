"""Figures with bootstrap replicates over people, and the paired intervals that those give.

The draws depend only on the number of people. So replicate n of two models is on the same people,
even if they were scored on different machines, and their difference is paired.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prn_keras.evaluation.metrics import Roc

REPLICATES, THRESHOLDS, FAR = 200, 1000, 0.01


class Figure(NamedTuple):
    value: float
    replicates: list[float]


class Pairs(NamedTuple):
    """The two people of each pair, numbered below `people`."""

    first: np.ndarray
    second: np.ndarray
    people: int

    def where(self, keep: np.ndarray) -> "Pairs":
        return Pairs(self.first[keep], self.second[keep], self.people)

    def weights(self) -> np.ndarray:
        """(replicates, pairs). Someone drawn twice is never their own impostor."""
        draws = times_drawn(self.people)
        return draws[:, self.first] * np.where(self.first == self.second, 1, draws[:, self.second])


def times_drawn(people: int) -> np.ndarray:
    # Unlike Generator's, RandomState's stream is the same in every NumPy release.
    chances = np.full(people, 1 / people)
    return np.random.RandomState(0).multinomial(people, chances, REPLICATES).astype(float)


def accuracy(right: np.ndarray, pairs: Pairs) -> Figure:
    weights = pairs.weights()
    return _figure(right.mean(), weights @ right / weights.sum(axis=1))


def error_rates(distances: np.ndarray, pairs: Pairs) -> dict[str, Figure]:
    """`eer` and `tar`, where the pairs can give them. Replicates use a grid of thresholds."""
    same = pairs.first == pairs.second
    roc = Roc.from_distances(distances[same], [distances[~same]])
    if roc.eer is None or (tar := roc.tar_at_far(FAR)) is None:
        return {}
    thresholds = np.quantile(distances[same], np.linspace(0, 1, THRESHOLDS))
    bins = np.searchsorted(thresholds, distances)
    accepted = [_accepted(bins[kind], pairs.where(kind)) for kind in (~same, same)]
    if not all(counts[:, -1].all() for counts in accepted):  # too few people to resample
        return {}
    curves = list(zip(*(counts / counts[:, -1:] for counts in accepted), strict=True))
    return {
        "eer": _figure(roc.eer, [np.interp(1, fars + tars, fars) for fars, tars in curves]),
        "tar": _figure(tar, [tars[fars <= FAR].max() for fars, tars in curves]),
    }


def _accepted(bins: np.ndarray, pairs: Pairs) -> np.ndarray:
    """(replicates, thresholds): the weight of the pairs accepted, from none of them to all."""
    couples, couple = np.unique(pairs.first * pairs.people + pairs.second, return_inverse=True)
    counts = np.zeros((len(couples), THRESHOLDS + 2))
    np.add.at(counts, (couple, bins + 1), 1)
    return np.cumsum(Pairs(*np.divmod(couples, pairs.people), pairs.people).weights() @ counts, 1)


def _figure(value: float, replicates: Sequence[float] | np.ndarray) -> Figure:
    return Figure(round(float(value), 6), np.round(replicates, 4).tolist())


def mean(figures: Sequence[Figure]) -> Figure:
    values, replicates = zip(*figures, strict=True)
    return Figure(float(np.mean(values)), np.mean(replicates, axis=0).tolist())


def difference(figure: Figure, baseline: Figure) -> tuple[float, float]:
    """`figure` less `baseline`, and half the width of its 95% interval."""
    deviation = np.std(np.subtract(figure.replicates, baseline.replicates), ddof=1)
    return figure.value - baseline.value, float(1.96 * deviation)
