"""Which pairs of face parts matter: each is left out of Eq. 2's sum, and the change is measured."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from data_tools.faces.face import Face, face_inputs
from data_tools.faces.landmarks import PART_OF_LANDMARK
from prn_keras.inference.distances import distance_matrix

if TYPE_CHECKING:
    from prn_keras.inference.saved_model import SavedModel

ROWS_PER_BLOCK = 64


@dataclass(frozen=True)
class PartPair:
    """Two cells of the grid, named for and placed (2×2) at the landmarks in them.

    For one photo, `effect` is how far the embedding moves without their relation (L2). For two, it
    is what the relation adds to the photos' squared distance: negative if it draws them together.
    """

    parts: tuple[str, str]
    points: np.ndarray
    effect: float


@dataclass(frozen=True)
class Explanation:
    """For each photo, its aligned face and its pairs, the greatest effect first."""

    faces: list[Face]
    pairs: list[list[PartPair]]
    grid: tuple[int, int]
    distance: float | None
    notes: list[str]


class Relations:
    """One face's relations, a row for each pair of cells, and its embedding without some."""

    def __init__(self, model: "SavedModel", face: Face) -> None:
        found = model.run("relations", face_inputs([face]))
        self._model, self._landmarks, self._cells = model, face.landmarks, found["cells"][0]
        self._rest = {n: found[n][:1] for n in ("feature_map", "global_feature") if n in found}
        self.grid = found["feature_map"].shape[1:3]
        # G takes ordered pairs, but the two orders of two cells are one line in a picture.
        ours = found["face"] == 0
        ends = np.sort(self._cells[np.column_stack([found["first"], found["second"]])[ours]])
        self._ends, row = np.unique(ends, axis=0, return_inverse=True)
        self.rows = np.zeros((len(self._ends), found["relations"].shape[1]), np.float32)
        np.add.at(self.rows, row.ravel(), found["relations"][ours])
        self.embedding = self.without(np.zeros_like(self.rows[:1]))

    def without(self, removed: np.ndarray) -> np.ndarray:
        """The embedding (K, D) with each of `removed` (K, units) taken from the sum."""
        sums, rows = self.rows.sum(axis=0) - removed, []
        for block in np.split(sums, range(ROWS_PER_BLOCK, len(sums), ROWS_PER_BLOCK)):
            rest = {name: x.repeat(len(block), axis=0) for name, x in self._rest.items()}
            found = self._model.run("from_sum", rest | {"relation_sum": block})
            rows.append(found["embedding"][: len(block)])
        return np.concatenate(rows)

    def effects(self, other: "Relations | None" = None) -> np.ndarray:
        """Each row's `PartPair.effect`."""
        each = self.without(self.rows)
        if other is None:
            return np.linalg.norm(each - self.embedding, axis=1)
        distances = distance_matrix(np.concatenate([self.embedding, each]), other.embedding)[:, 0]
        return distances[0] - distances[1:]

    def ranked(self, effects: np.ndarray) -> list[PartPair]:
        inside = {cell: np.flatnonzero(self._cells == cell) for cell in np.unique(self._cells)}
        name = {
            c: Counter(PART_OF_LANDMARK[n] for n in at).most_common(1)[0][0]
            for c, at in inside.items()
        }
        point = {cell: self._landmarks[at].mean(axis=0) for cell, at in inside.items()}
        pairs = [
            PartPair((name[a], name[b]), np.array([point[a], point[b]]), float(effect))
            for (a, b), effect in zip(self._ends, effects, strict=True)
        ]
        return sorted(pairs, key=lambda pair: -abs(pair.effect))
