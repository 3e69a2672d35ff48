"""How the distances between different people's faces are spread, out into the rare near misses."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from data_tools.progress import progress_if_slow
from prn_keras.scores.distances import unit_rows

RATES = (0.5, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6)
FEWEST_COUPLES = 20  # pairs of people within a rate, or a few lookalikes would decide its distance
# Strangers' angles are nearly normal, but lookalikes make the near tail this much wider.
TAIL_WIDENING = 1.2
RIGHT_ANGLE = 2.0  # the distance between unrelated embeddings
SAME_PHOTO = 1e-4  # a distance that rounding alone can cause
FEWEST_PAIRS_IN_A_GALLERY, MOST_OF_A_GALLERY = 45, 1500
ROWS_PER_BLOCK = 512


@dataclass(frozen=True)
class Spread:
    """A share `rates[n]` of the pairs of different people lies within `distances[n]`.

    The rates fall from 0.5.
    """

    rates: tuple[float, ...]
    distances: tuple[float, ...]

    @classmethod
    def of(cls, impostors: np.ndarray, people: int, rarest: float = 0) -> Self:
        """From sorted distances, as far as `people` can tell, and down to the rate `rarest`."""
        couples = people * (people - 1) / 2
        rarest = min(max(rarest, FEWEST_COUPLES / couples), RATES[1])
        rates = tuple(rate for rate in RATES if rate >= rarest)
        return cls(rates, tuple(float(impostors[int(rate * len(impostors))]) for rate in rates))

    @classmethod
    def from_threshold(cls, threshold: float, far: float) -> Self:
        """For a model that knows one point. Its typical strangers are taken to be unrelated."""
        return cls((0.5, min(far, RATES[1])), (max(RIGHT_ANGLE, threshold), threshold))

    @classmethod
    def of_gallery(cls, rows: np.ndarray, people: Sequence[str]) -> Self | None:
        """By its common distances alone, which a person under two names hardly moves.

        A gallery's people are often more alike than those that a model was calibrated on.
        """
        labels = number_names(people)
        chosen = sample_of(labels, MOST_OF_A_GALLERY)
        _, impostors = pair_distances(rows[chosen], labels[chosen])
        count = len(set(labels[chosen].tolist()))
        if count < 3 or len(impostors) < FEWEST_PAIRS_IN_A_GALLERY:
            return None
        return cls.of(impostors, count, rarest=RATES[1])

    def threshold(self, far: float) -> float:
        """The distance within which a share `far` of the pairs lies.

        Against a rate's normal score, the angle is close to a straight line. So it is interpolated
        that way, and continued that way past the rarest known rate.
        """
        scores = [_normal_score(rate) for rate in self.rates]
        angles = np.arccos(np.clip(1 - np.array(self.distances) / 2, -1, 1))
        wanted = _normal_score(far)
        slope = TAIL_WIDENING * (angles[0] - angles[-1]) / scores[-1]
        angle = np.interp(wanted, scores, angles) - slope * max(0, wanted - scores[-1])
        return max(float(2 - 2 * np.cos(max(angle, 0))), SAME_PHOTO)

    def search_threshold(self, fpir: float, faces: int) -> float:
        """The distance within which a share `fpir` of strangers finds one of so many `faces`."""
        return self.threshold(float(-np.expm1(np.log1p(-fpir) / faces)))


def _normal_score(rate: float) -> float:
    return -NormalDist().inv_cdf(max(rate, 1e-300))


def pair_distances(rows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted, each pair once: of the same person, and of different people."""
    unit = unit_rows(rows).astype(np.float32)
    genuine, impostors = [], []
    starts = range(0, len(unit), ROWS_PER_BLOCK)
    pairs = [ROWS_PER_BLOCK * (len(unit) - start) for start in starts]
    for start in progress_if_slow(starts, pairs, "Comparing", "pair"):
        block = slice(start, start + ROWS_PER_BLOCK)
        distances = np.maximum(2 - 2 * unit[block] @ unit[start:].T, 0)
        is_later = np.triu(np.ones(distances.shape, bool), 1)
        is_same = labels[block, None] == labels[start:]
        genuine.append(distances[is_later & is_same])
        impostors.append(distances[is_later & ~is_same])
    return np.sort(np.concatenate(genuine)), np.sort(np.concatenate(impostors))


def threshold_at_far(impostors: np.ndarray, far: float) -> float:
    """A threshold that accepts as many of the sorted `impostors` as `far` allows, and no more."""
    refused = impostors[int(far * len(impostors) + 1e-9)]
    if not (accepted := np.searchsorted(impostors, refused)):
        return float(np.nextafter(refused, -1))
    return (float(impostors[accepted - 1]) + float(refused)) / 2


def number_names(names: Sequence[Any]) -> np.ndarray:
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], int)


def sample_of(labels: np.ndarray, most: int, most_each: int = 20) -> np.ndarray:
    """The numbers of all faces or, past `most`, of some faces each of people drawn at random."""
    if len(labels) <= most:
        return np.arange(len(labels))
    rng = np.random.default_rng(0)
    place_of_person = rng.permutation(labels.max() + 1)[labels]
    order = np.lexsort((rng.random(len(labels)), place_of_person))
    places = place_of_person[order]
    number_in_person = np.arange(len(order)) - np.searchsorted(places, places)
    return np.sort(order[number_in_person < most_each][:most])
