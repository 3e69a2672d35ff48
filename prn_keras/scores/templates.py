"""A template is several faces of one person, pooled into the weighted mean of their embeddings.

The mean's length is the faces' agreement r, which is 1 for a single face and otherwise less. The
mean cosine between two templates' faces is cos · r₁ · r₂, where cos is between the two means. A
mean is spread no wider than its terms, so the rates of single photos carry over to that product.
"""

from dataclasses import dataclass

import numpy as np

from data_tools.faces.face import Face
from prn_keras.scores.distances import from_cosines, row_lengths, unit_rows
from prn_keras.scores.poor_photos import PoorPhotos, is_blurred

LEAST_WEIGHT, BLURRED_WEIGHT = 0.01, 0.2
CLEAR_MAJORITY = 0.6  # of a folder's or a video's weight, for it to be one person's
MOST_CENTRES = 200


@dataclass(frozen=True)
class Template:
    """`row` is the mean at unit length. `face` is the best one, if the pixels are at hand.

    `times` are a track's start and end, in seconds.
    """

    row: np.ndarray
    agreement: float = 1.0
    face: Face | None = None
    times: tuple[float, float] | None = None

    @classmethod
    def of_mean(
        cls, mean: np.ndarray, face: Face | None = None, times: tuple[float, float] | None = None
    ) -> "Template":
        length = float(np.linalg.norm(mean))
        return cls((mean / length).astype(np.float32), min(length, 1.0), face, times)


def weighted_mean(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the rows at unit length."""
    rows = np.asarray(rows, np.float64)
    return (weights / weights.sum() / row_lengths(rows)) @ rows


def tightened(threshold: float, agreement: float) -> float:
    """The distance at which cos · `agreement` is the cosine that `threshold` asks of two photos."""
    if agreement >= 1:
        return threshold
    return float(np.clip(2 - (2 - threshold) / agreement, 0, threshold))


def weight_of(row: np.ndarray, face: Face | None, poor: PoorPhotos | None) -> float:
    """Near 1 for a good face, and near 0 for one that is too poor to judge."""
    if poor:
        return max(LEAST_WEIGHT, (1 - min(poor.poorness(row), 1) ** 2) ** 2)
    return BLURRED_WEIGHT if face and is_blurred(face.image) else 1.0


def main_person(rows: np.ndarray, weights: np.ndarray, threshold: float) -> np.ndarray:
    """Which rows are of the person who has the most weight among them."""
    unit = unit_rows(rows)
    centres = unit[:: -(-len(unit) // MOST_CENTRES)]
    matches = from_cosines(centres @ unit.T) <= threshold
    # A lookalike of two people matches both, but only faintly.
    support = (matches * (centres @ unit.T)) @ weights
    core = matches[support.argmax()]
    # A hard photo may miss the centre and still match the rest.
    mean_distances = from_cosines(unit @ weighted_mean(unit[core], weights[core]))
    is_theirs = mean_distances <= threshold
    return is_theirs if is_theirs.any() else core
