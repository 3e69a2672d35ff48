"""`Gallery`: known people's embeddings, and the search among them."""

import sys
import threading
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from data_tools.errors import InputError, first_of
from data_tools.sources.people import check_people, people_of
from data_tools.writing import check_output_file
from prn_keras.inference.distances import distance_matrix, row_lengths
from prn_keras.inference.embeddings_file import EmbeddingsFile, Maker, check_rows, write_embeddings

CELLS_PER_BLOCK = 2**24


class Candidate(NamedTuple):
    """`distance` is to the person's nearest face."""

    person: str
    distance: float


class Gallery:
    """The person of each row of `embeddings`. It may be changed while other threads search it.

    `Recognizer.gallery` makes one, or an empty one, that knows its model's `fingerprint`, so that
    no other model uses it. `notes` lists skipped photos and choices of face.
    """

    def __init__(
        self,
        people: Iterable[str] = (),
        embeddings: ArrayLike = (),
        notes: Iterable[str] = (),
        *,
        maker: Maker | None = None,
    ) -> None:
        self.notes, self.maker, self._lock = list(notes), maker or Maker(), threading.Lock()
        self._faces = _checked(list(people), embeddings)

    @property
    def people(self) -> list[str]:
        return self._faces[0]

    @property
    def embeddings(self) -> np.ndarray:
        return self._faces[1]

    @property
    def fingerprint(self) -> str | None:
        return self.maker.fingerprint

    def __len__(self) -> int:
        return len(self.people)

    def __getstate__(self) -> tuple:
        return *self._faces, self.notes, self.maker

    def __setstate__(self, state: tuple) -> None:
        Gallery.__init__(self, *state[:3], maker=state[3])

    def add(self, person: str, embeddings: ArrayLike) -> None:
        """One face (D,) or several (N, D) of a person, from `Recognizer.embed`."""
        rows = np.atleast_2d(np.asarray(embeddings))
        names, rows = _checked([person] * len(rows), rows)
        with self._lock:
            people, known = self._faces
            if people and known.shape[1] != rows.shape[1]:
                raise InputError(
                    f"the gallery has {known.shape[1]} numbers a face, not {rows.shape[1]}"
                )
            self._faces = people + names, np.concatenate([known, rows]) if people else rows.copy()

    def remove(self, person: str) -> None:
        """Every face of theirs."""
        with self._lock:
            people, known = self._faces
            if all(kept := [name != _spelt(person) for name in people]):
                raise InputError(f"the gallery has nobody called {person!r}")
            self._faces = list(compress(people, kept)), known[kept]

    def save(self, file: str | PathLike[str]) -> None:
        """As an embeddings file (.npz). An old one is replaced only once the new one is whole."""
        check_output_file(Path(file), "a gallery", ".npz")
        people, rows = self._faces
        paths = [f"{person}/{n}" for n, person in enumerate(people)]
        write_embeddings(Path(file), paths, rows, self.maker, people=np.array(people, str))

    @classmethod
    def load(cls, file: str | PathLike[str]) -> Self:
        """From `save`, or from `prn embed` on a folder per person."""
        stored = EmbeddingsFile(Path(file), may_be_empty=True)
        people = stored.column("people") or people_of(stored.paths)
        if loose := [path for path, person in zip(stored.paths, people, strict=True) if not person]:
            raise InputError(f"{file}: a path is in no person's folder: {first_of(loose)}")
        check_people(file, people, stored.paths)
        check_rows(stored.rows, stored.paths, file)
        return cls(people, stored.rows, maker=stored.maker)

    def nearest(self, rows: np.ndarray, top: int = 1) -> list[list[Candidate]]:
        """For each of `rows`, the `top` nearest people, each once."""
        (people, known), found = self._faces, []
        if not people:
            raise InputError("the gallery is empty")
        lengths, step = row_lengths(known), max(1, CELLS_PER_BLOCK // len(known))
        for start in range(0, len(rows), step):
            block = rows[start : start + step].astype(np.float32)
            for row, likeness in zip(block, block @ known.T, strict=True):
                faces = _best_of_each(likeness / lengths, people, top)
                exact = distance_matrix(row[None], known[faces])[0].tolist()
                each = [Candidate(people[n], d) for n, d in zip(faces, exact, strict=True)]
                found.append(sorted(each, key=lambda candidate: candidate.distance))
        return found


def _best_of_each(likeness: np.ndarray, people: Sequence[str], top: int) -> list[int]:
    """The best face of each of the `top` best people, without sorting the whole gallery."""
    best, count = dict[str, int](), 0
    while len(best) < top and count < len(likeness):
        count = min(len(likeness), 8 * max(count, top))
        faces = np.argpartition(likeness, -count)[-count:]
        for face in faces[np.lexsort((faces, -likeness[faces]))].tolist():
            best.setdefault(people[face], face)
    return list(best.values())[:top]


def _spelt(person: object) -> str:
    if not isinstance(person, str) or not person:
        raise InputError(f"a person's name must be a text, not {person!r}")
    return sys.intern(unicodedata.normalize("NFC", str(person)))


def _checked(people: list[str], embeddings: ArrayLike) -> tuple[list[str], np.ndarray]:
    rows = np.asarray(embeddings) if people else np.empty((0, 0), np.float32)
    if rows.ndim != 2 or len(rows) != len(people) or rows.dtype.kind not in "fiu":
        raise InputError("a gallery takes a row of numbers for each face; see `Recognizer.embed`")
    check_rows(rows, people, "the gallery")
    return list(map(_spelt, people)), rows.astype(np.float32, copy=False)
