"""Which pairs of face parts matter: each is left out of Eq. 2's sum, and the change is measured."""

from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from data_tools.environment import copies_to_run, muted_stderr
from data_tools.errors import InputError
from data_tools.faces import Face
from data_tools.finding import NO_FACE
from data_tools.landmarks import PART_OF_LANDMARK
from data_tools.pipeline import finder_for
from data_tools.sources import PhotoLike, one_photo
from prn_keras import runs
from prn_keras.evaluation.embedding import choice_note
from prn_keras.evaluation.metrics import distance_matrix

if TYPE_CHECKING:
    from prn_keras.saved_model import SavedModel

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
        copies = copies_to_run(1)
        image = np.stack([face.image] * copies).astype(np.float32) / 255
        found = model.run("relations", image=image, landmarks=np.stack([face.landmarks] * copies))
        self._model, self._landmarks = model, face.landmarks
        self._map, self._cells = found["feature_map"][:1], found["cells"][0]
        self.grid = self._map.shape[1:3]
        # G takes ordered pairs, but the two orders of two cells are one line in a picture.
        ours = found["face"] == 0
        ends = np.sort(self._cells[np.column_stack([found["first"], found["second"]])[ours]])
        self._ends, row = np.unique(ends, axis=0, return_inverse=True)
        self.rows = np.zeros((len(self._ends), found["relations"].shape[1]), np.float32)
        np.add.at(self.rows, row.ravel(), found["relations"][ours])
        self.embedding = self.without(np.zeros_like(self.rows[:1]))

    def without(self, removed: np.ndarray) -> np.ndarray:
        """The embedding (K, D) with each of `removed` (K, units) taken from the sum."""
        sums = np.split(
            self.rows.sum(axis=0) - removed, range(ROWS_PER_BLOCK, len(removed), ROWS_PER_BLOCK)
        )
        return np.concatenate(
            [
                self._model.run(
                    "from_sum", feature_map=self._map.repeat(len(block), axis=0), relation_sum=block
                )["embedding"]
                for block in sums
            ]
        )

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


def explain(
    model: str | PathLike[str],
    photo: PhotoLike,
    other: PhotoLike | None = None,
    *,
    out: str | PathLike[str] | None = None,
    mesh_model: str | PathLike[str] | None = None,
) -> Explanation:
    """The pairs that matter most to a photo's embedding or, with `other`, to the photos' distance.

    `out` is the picture to draw: a .png, .svg or .pdf file.
    """
    from prn_keras.plots.explanation import plot_explanation
    from prn_keras.plots.saving import check_plot_name

    photos = [one_photo(given, n) for n, given in enumerate([photo, other]) if given is not None]
    if out is not None:
        check_plot_name(Path(out))
        if any(Path(out).resolve() == each.file.resolve() for each in photos):
            raise InputError(f"{out}: is the photo itself; choose another --out")
    folder, description = runs.find_saved_model(Path(model))
    if description["model"] == "A":
        raise InputError(f"{model}: is a model A, which has no relations to explain; use B or C")

    finder = finder_for(
        description["preparation"], Path(mesh_model) if mesh_model else None, thorough=True
    )
    faces, notes = [], []
    for each in photos:
        if not (found := finder.all_faces(each)):
            raise InputError(f"{each.name}: {NO_FACE}")
        faces.append(found[0])
        if len(found) > 1 and found[0].box:
            notes.append(choice_note(each.name, len(found), found[0].box))
    with muted_stderr():
        from prn_keras.saved_model import SavedModel
    saved = SavedModel(folder)

    first, *second = [Relations(saved, face) for face in faces]
    pairs, distance = [first.ranked(first.effects(*second))], None
    for relations in second:
        pairs.append(relations.ranked(relations.effects(first)))
        distance = float(distance_matrix(first.embedding, relations.embedding)[0, 0])
    explanation = Explanation(faces, pairs, first.grid, distance, notes)
    if out is not None:
        plot_explanation(explanation, [each.file.name for each in photos], Path(out))
    return explanation
