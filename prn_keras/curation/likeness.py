"""How alike a collection's strangers are, and which people are more alike than that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from prn_keras.scores.all_pairs import blocks_of
from prn_keras.scores.spread import MOST_OF_A_GALLERY, RATES, Spread, pair_distances, sample_of

MOST_TIGHTENING = 100  # times rarer, as a rate


@dataclass(frozen=True)
class Likeness:
    """A collection's `own` spread tightens the model's `calibrated` one, or stands in for it.

    One collection's people are often more alike than those that a model was calibrated on.
    """

    calibrated: Spread
    own: Spread

    @classmethod
    def of(cls, rows: np.ndarray, labels: np.ndarray, calibrated: Spread | None) -> Self:
        """By the common distances alone, which mistakes in the `labels` hardly move.

        It needs two people, or else a calibration.
        """
        chosen = sample_of(labels, MOST_OF_A_GALLERY)
        _, impostors = pair_distances(rows[chosen], labels[chosen])
        if calibrated and not len(impostors):
            return cls(calibrated, calibrated)
        own = Spread.of(impostors, int(labels.max()) + 1, rarest=RATES[1])
        return cls(calibrated or own, own)

    def distance(self, far: float) -> float:
        """Within which a share `far` of the pairs of strangers lies."""
        strictest = self.calibrated.threshold(far / MOST_TIGHTENING)
        return float(np.clip(self.own.threshold(far), strictest, self.calibrated.threshold(far)))

    def cosine(self, far: float) -> float:
        return 1 - self.distance(far) / 2


class Match(NamedTuple):
    ours: int
    theirs: int
    cosine: float


def matching_people(
    ours: np.ndarray, theirs: np.ndarray, likeness: Likeness, chance: float
) -> Iterator[Match]:
    """The pairs of people's mean embeddings that are one person's.

    A single face would be matched with one of `theirs` by this `chance`. Means bring lookalikes
    nearer, which makes it a few times more.

    What all faces have in common is taken out of their cosine, as it grows with every face that
    a mean takes in.
    """
    common = likeness.cosine(0.5)
    scale = max(1 - common, 1e-6)
    least = (likeness.cosine(chance / len(theirs)) - common) / scale
    our_lengths, their_lengths = (
        np.sqrt(np.maximum(np.sum(means**2, axis=1) - common, scale / 10))
        for means in (ours, theirs)
    )
    for block in blocks_of(len(ours), len(theirs), "People"):
        cosines = (ours[block] @ theirs.T - common) / our_lengths[block, None] / their_lengths
        for first, second in np.argwhere(cosines > least).tolist():
            yield Match(block.start + first, second, float(cosines[first, second]))


def person_means(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    shares = (1 / np.bincount(labels)[labels]).astype(np.float32)
    return sparse.csr_array((shares, (labels, np.arange(len(labels))))) @ rows
