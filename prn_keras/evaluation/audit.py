"""What a model's embeddings say is wrong in a collection."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse

from data_tools.faces.face import Face
from data_tools.progress import progress
from prn_keras.inference.distances import row_lengths

CELLS_PER_BLOCK = 2**24
# On the scale from strangers (0) to one person's photos (1), two folders are one person from here.
ONE_PERSON = 0.7
SKETCH = 128  # numbers of an embedding, which are enough to find a copy
SAME_PICTURE = 0.97  # the correlation of two crops' thumbnails


class Suspect(NamedTuple):
    """A face's mean cosine with its `own` person's other faces, and with the `other` person's."""

    face: int
    suggested: int
    own: float
    other: float


class Audit:
    """`rows` are the faces' unit embeddings, and `labels` number their people."""

    def __init__(self, rows: np.ndarray, labels: np.ndarray) -> None:
        self._rows, self._labels = rows.astype(np.float32, copy=False), labels

    def same_person(self) -> list[list[int]]:
        """Groups of people whose faces are about as alike as one person's."""
        means, counts = _means(self._rows, self._labels)
        if not (several := counts > 1).any() or len(counts) < 2:
            return []
        within = np.median((counts * np.sum(means**2, axis=1) - 1)[several] / (counts[several] - 1))
        sample = means[:: len(means) // 1000 + 1]
        between = np.median((sample @ sample.T)[np.triu_indices(len(sample), 1)]) * (len(means) > 3)
        links = []
        for block in _blocks(len(means), len(means), "People"):
            first, second = np.nonzero(
                means[block] @ means.T > between + ONE_PERSON * (within - between)
            )
            links.append(np.column_stack([first + block.start, second]))
        return _groups(np.concatenate(links), len(means))

    def suspects(self, same_person: Iterable[Sequence[int]]) -> list[Suspect]:
        """Faces that are more like someone else than like their own person, the worst first."""
        merged = np.arange(self._labels.max() + 1)
        for group in same_person:
            merged[group] = group[0]
        people, labels = np.unique(merged[self._labels], return_inverse=True)
        (means, counts), found = _means(self._rows, labels), []
        for block in _blocks(len(labels), len(means), "Suspects"):
            likeness, count = self._rows[block] @ means.T, counts[labels[block]]
            at_own = np.arange(len(count)), labels[block]
            own = (likeness[at_own] * count - 1) / np.maximum(
                count - 1, 1
            )  # without the face itself
            likeness[at_own] = -np.inf
            best, other = likeness.argmax(axis=1), likeness.max(axis=1)
            for n in np.flatnonzero((other > own) & (count > 1)).tolist():
                found.append(
                    Suspect(block.start + n, int(people[best[n]]), float(own[n]), float(other[n]))
                )
        return sorted(found, key=lambda suspect: suspect.own - suspect.other)

    def duplicates(self, thumbnails: np.ndarray) -> list[list[int]]:
        """Groups of faces from one picture: nearest in embedding, and alike pixel by pixel."""
        rows = self._rows - self._rows.mean(axis=0)
        if rows.shape[1] > SKETCH:
            rows = rows @ np.random.default_rng(0).standard_normal(
                (rows.shape[1], SKETCH), np.float32
            )
        rows /= row_lengths(rows)[:, None] + 1e-12
        links = []
        for block in _blocks(len(rows), len(rows), "Duplicates"):
            likeness = rows[block] @ rows[: block.stop].T
            likeness[:, block.start :][
                np.triu_indices(len(likeness))
            ] = -np.inf  # only earlier faces
            nearest = likeness.argmax(axis=1)
            ours, theirs = (_standard(thumbnails[faces]) for faces in (block, nearest))
            (alike,) = np.nonzero(np.sum(ours * theirs, axis=1) > SAME_PICTURE)
            links.append(np.column_stack([alike + block.start, nearest[alike]]))
        return _groups(np.concatenate(links), len(rows))


def thumbnail(face: Face) -> np.ndarray:
    """The middle of the crop, as the black borders of tight photos are alike for everyone."""
    grey = cv2.cvtColor(face.image, cv2.COLOR_RGB2GRAY)
    middle = slice(len(grey) // 5, -len(grey) // 5)
    return cv2.resize(grey[middle, middle], (16, 16), interpolation=cv2.INTER_AREA).ravel()


def _standard(thumbnails: np.ndarray) -> np.ndarray:
    centred = thumbnails - thumbnails.mean(axis=1, keepdims=True)
    return centred / (row_lengths(centred)[:, None] + 1e-9)


def _means(rows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A face's product with a person's mean is its mean cosine with their faces."""
    counts = np.bincount(labels)
    shares = (1 / counts[labels]).astype(np.float32)
    return sparse.csr_array((shares, (labels, np.arange(len(labels))))) @ rows, counts


def _blocks(rows: int, columns: int, label: str) -> Iterable[slice]:
    step = max(1, CELLS_PER_BLOCK // columns)
    blocks = [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
    return progress(blocks, len(blocks), label, "block") if len(blocks) > 1 else blocks


def _groups(links: np.ndarray, count: int) -> list[list[int]]:
    graph = sparse.coo_array((np.ones(len(links), bool), tuple(links.T)), (count, count))
    group = sparse.csgraph.connected_components(graph, directed=False)[1]
    members = defaultdict(list)
    for n in np.flatnonzero(np.bincount(group)[group] > 1).tolist():
        members[group[n]].append(n)
    return list(members.values())
