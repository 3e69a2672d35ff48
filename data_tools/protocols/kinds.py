"""The two kinds of protocol: listed pairs in folds, and every pair of a labelled set."""

from dataclasses import dataclass

import numpy as np

from data_tools.sources import Photo


@dataclass(frozen=True)
class _Photos:
    """Each photo stands once in `photos`.

    Where detection fails, a central crop of `central_crop` × the photo's shorter side stands in.
    """

    photos: list[Photo]
    central_crop: float


@dataclass(frozen=True)
class ListedPairs(_Photos):
    """`pairs` (N, 2) points into `photos`; `same` and `folds` have an entry for each pair."""

    pairs: np.ndarray
    same: np.ndarray
    folds: np.ndarray


@dataclass(frozen=True)
class AllPairs(_Photos):
    """`labels` numbers each photo's person, in ascending order."""

    labels: np.ndarray
