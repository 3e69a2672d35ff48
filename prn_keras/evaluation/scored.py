"""What scoring a protocol gives: the figures, and what they were computed from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from prn_keras.evaluation.identification import Identification
from prn_keras.scores.metrics import Roc, fold_decisions

Columns = dict[str, Any]


class Pairs(NamedTuple):
    """Some pairs of one `list`. `first` and `second` are numbers of names."""

    first: np.ndarray
    second: np.ndarray
    same: np.ndarray
    distance: np.ndarray
    fold: np.ndarray | None = None
    list: str = ""

    def where(self, keep: np.ndarray | slice) -> "Pairs":
        return Pairs._make(x[keep] if isinstance(x, np.ndarray) else x for x in self)

    def roc(self) -> Roc:
        return Roc.from_distances(self.distance[self.same], [self.distance[~self.same]])

    def right(self) -> np.ndarray | None:
        """Whether each is decided rightly at its fold's threshold, if there are folds."""
        if self.fold is None:
            return None
        return fold_decisions(self.distance, self.same, self.fold) == self.same


@dataclass
class Scored:
    """`curves` and `searches` are keyed by list, split or gallery.

    `names` are those of the photos, videos or templates, and `faces` the number of a photo of each.
    `pairs()` and `probe_scores` give their rows in blocks, and only when they are read.
    """

    figures: dict[str, Any]
    curves: dict[str, Roc]
    names: np.ndarray
    faces: np.ndarray
    pairs: Callable[[], Iterable[Pairs]]
    searches: dict[str, Identification] = field(default_factory=dict)
    probe_scores: Iterable[Columns] = ()

    @property
    def pair_count(self) -> int:
        return sum(roc.genuine + roc.impostors for roc in self.curves.values())

    def whole_lists(self) -> list[Pairs]:
        """In memory, each list in one block."""
        lists = []
        for _, blocks in groupby(self.pairs(), lambda block: block.list):
            columns = zip(*blocks, strict=True)
            lists.append(
                Pairs._make(
                    np.concatenate(c) if isinstance(c[0], np.ndarray) else c[0] for c in columns
                )
            )
        return lists
