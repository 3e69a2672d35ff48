"""What scoring a protocol gives: the figures, and what they were computed from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from prn_keras.evaluation.identification import Identification
from prn_keras.evaluation.metrics import Roc

Columns = dict[str, Any]


@dataclass
class Scored:
    """`curves` and `searches` are keyed by list, split or gallery.

    `pair_scores` and `probe_scores` give their rows in blocks, and only when they are read.
    """

    figures: dict[str, Any]
    curves: dict[str, Roc]
    pair_scores: Iterable[Columns]
    searches: dict[str, Identification] = field(default_factory=dict)
    probe_scores: Iterable[Columns] = ()


def pair_columns(
    names: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    same: np.ndarray,
    distances: np.ndarray,
) -> Columns:
    return {
        "first": names[first],
        "second": names[second],
        "same": same.astype(np.uint8),
        "distance": distances,
    }
