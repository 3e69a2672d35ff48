"""`Gallery`: known people's embeddings, and the search among them."""

import sys
import threading
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, count
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from data_tools.errors import InputError, first_of
from data_tools.sources.people import UNKNOWN, check_people
from prn_keras.embedding.embeddings_file import (
    EmbeddingsFile,
    Maker,
    Times,
    check_agreements,
    check_rows,
    embeddings_output,
    track_columns,
    write_embeddings,
)
from prn_keras.scores.all_pairs import MATCHING, blocks_of, check_duration
from prn_keras.scores.distances import distance_matrix, row_lengths
from prn_keras.scores.spread import Spread


class Candidate(NamedTuple):
    """`distance` is to the person's nearest face."""

    person: str
    distance: float


class Source(NamedTuple):
    """What an embeddings file said of a face's photo, to be written back with it."""

    path: str
    digest: str = ""
    box: tuple[float, ...] | None = None
    times: Times | None = None


@dataclass(frozen=True)
class KnownFaces:
    """A gallery at one moment. It never changes, so a search needs no lock.

    A row that is pooled from a video's frames has an agreement under 1; see `templates`.
    """

    people: list[str]
    rows: np.ndarray
    sources: list[Source | None]
    agreements: np.ndarray

    def where(self, kept: list[bool]) -> "KnownFaces":
        people, sources = compress(self.people, kept), compress(self.sources, kept)
        mask = np.array(kept, bool)
        return KnownFaces(list(people), self.rows[mask], list(sources), self.agreements[mask])

    def of_photos(self) -> "KnownFaces":
        """Without the videos' tracks."""
        is_photo = [
            agreement == 1 and not (source and source.times)
            for agreement, source in zip(self.agreements.tolist(), self.sources, strict=True)
        ]
        return self if all(is_photo) else self.where(is_photo)

    @cached_property
    def spread(self) -> Spread | None:
        return Spread.of_gallery(self.rows, self.people)

    def nearest(self, rows: np.ndarray, top: int) -> list[list[tuple[int, float]]]:
        """For each of `rows`: the nearest face of each of the `top` people, and its distance."""
        check_search_size(len(rows), *self.rows.shape)
        lengths = row_lengths(self.rows)
        found = []
        for part in blocks_of(len(rows), len(self.rows), "Searching"):
            block = rows[part].astype(np.float32)
            for row, likeness in zip(block, block @ self.rows.T, strict=True):
                faces = _best_of_each(likeness / lengths, self.people, top)
                exact = distance_matrix(row[None], self.rows[faces])[0].tolist()
                found.append(sorted(zip(faces, exact, strict=True), key=lambda each: each[1]))
        return found


class Gallery:
    """The person of each row of `embeddings`. It may be changed while other threads search it.

    `Recognizer.gallery` makes one, or an empty one, that knows its model's `fingerprint`, so that
    no other model uses it. `notes` lists skipped photos and choices of face. `unverified_file` is
    the file that it was loaded from, unless the user has vouched for that.
    """

    def __init__(
        self,
        people: Iterable[str] = (),
        embeddings: ArrayLike = (),
        notes: Iterable[str] = (),
        *,
        maker: Maker | None = None,
        agreements: ArrayLike = 1.0,
    ) -> None:
        self.notes, self.maker = list(notes), maker or Maker()
        self.unverified_file: Path | None = None
        self._lock = threading.RLock()
        self._blocks = [_checked(list(people), embeddings, agreements)]  # joined when next read
        self._bystanders = _checked([], ())  # never searched, but kept for saving
        self._skipped: list[str] = []

    @property
    def people(self) -> list[str]:
        return self.snapshot().people

    @property
    def embeddings(self) -> np.ndarray:
        return self.snapshot().rows

    @property
    def fingerprint(self) -> str | None:
        return self.maker.fingerprint

    def __len__(self) -> int:
        with self._lock:
            return sum(len(block.people) for block in self._blocks)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_blocks": [self.snapshot()], "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def snapshot(self) -> KnownFaces:
        with self._lock:
            self._blocks = [_joined(self._blocks)]
            return self._blocks[0]

    def add(self, person: str, embeddings: ArrayLike, agreements: ArrayLike = 1.0) -> None:
        """One face (D,) or several (N, D) of a person, from `Recognizer.embed`.

        For videos' tracks, also give their `agreements`, from `Recognizer.embed_batch`.
        """
        rows = np.array(embeddings, ndmin=2)
        new = _checked([person] * len(rows), rows, agreements)
        with self._lock:
            last = self._blocks[-1]
            if last.people and last.rows.shape[1] != new.rows.shape[1]:
                raise InputError(
                    f"the gallery has {last.rows.shape[1]} numbers a face, not {new.rows.shape[1]}"
                )
            self._blocks.append(new)

    def remove(self, person: str) -> None:
        """Every face of theirs, and all else that came from their photos."""
        name = _spelt(person)
        with self._lock:
            known = self.snapshot()
            theirs = [each == name for each in known.people]
            if not any(theirs):
                raise InputError(f"the gallery has nobody called {person!r}")
            self._blocks = [known.where([not each for each in theirs])]
            photos = set(map(_photo_of, compress(known.sources, theirs)))
            kept = [_photo_of(source) not in photos for source in self._bystanders.sources]
            self._bystanders = self._bystanders.where(kept)
            self._skipped = [path for path in self._skipped if name not in _spelt(path).split("/")]

    def save(self, file: str | PathLike[str], *, overwrite: bool = False) -> None:
        """As an embeddings file (.npz). It replaces one of ours, and another with `overwrite`."""
        output = embeddings_output(file, overwrite)
        with self._lock:  # to the end, or an earlier state could be the last one written
            faces = _joined([self.snapshot(), self._bystanders])
            sources = _with_paths(faces)
            columns: dict[str, Any] = {"people": np.array(faces.people, str)}
            if any(source.digest for source in sources):
                columns["digests"] = [source.digest.encode() for source in sources]
            if any(source.box for source in sources):
                columns["boxes"] = [source.box or (np.nan,) * 4 for source in sources]
            columns |= track_columns([s.times for s in sources], faces.agreements.tolist())
            paths = [source.path for source in sources]
            write_embeddings(output, paths, faces.rows, self.maker, columns, self._skipped)

    @classmethod
    def load(cls, file: str | PathLike[str], *, trust_embeddings: bool = False) -> Self:
        """From `save`, or from `prn embed` on a folder per person.

        A file with no fingerprint is matched against a model only with `trust_embeddings`.
        """
        stored = EmbeddingsFile(Path(file), may_be_empty=True)
        people = people_in(stored)
        check_rows(stored.rows, stored.paths, file)
        digests = stored.column("digests") or [""] * len(people)
        boxes = [None] * len(people) if stored.boxes is None else map(tuple, stored.boxes.tolist())
        faces = KnownFaces(
            people,
            stored.rows.astype(np.float32, copy=False),
            list(map(Source, stored.paths, digests, boxes, stored.track_times())),
            np.array(stored.agreements()),
        )
        gallery = cls(maker=stored.maker)
        gallery.unverified_file = None if trust_embeddings else Path(file)
        gallery._blocks, gallery._skipped = [faces], stored.skipped
        if UNKNOWN in people:
            gallery._blocks = [faces.where([person != UNKNOWN for person in people])]
            gallery._bystanders = faces.where([person == UNKNOWN for person in people])
            gallery.notes.append(f"{file}: only the main face of a photo or video is its person's")
        return gallery

    def nearest(self, rows: np.ndarray, top: int = 1) -> list[list[Candidate]]:
        """For each of `rows`, the `top` nearest people, each once."""
        known = self.snapshot()
        if not known.people:
            raise InputError("the gallery is empty")
        return [
            [Candidate(known.people[face], distance) for face, distance in found]
            for found in known.nearest(rows, top)
        ]


def people_in(stored: EmbeddingsFile) -> list[str]:
    """Each row's person. A file may leave only its bystanders `UNKNOWN`."""
    people, bystanders = stored.people(), set(stored.bystanders())
    unknown = (n for n, person in enumerate(people) if person == UNKNOWN)
    if loose := [stored.paths[n] for n in unknown if n not in bystanders]:
        raise InputError(
            f"{stored.file}: does not say who is in {first_of(loose)}; "
            "embed the one folder that holds the people's own"
        )
    check_people(stored.file, people, stored.paths)
    return [person and _spelt(person) for person in people]


def check_search_size(probes: int, faces: int, size: int) -> None:
    check_duration(
        MATCHING.seconds(probes * faces, size),
        f"looking up {probes:,} faces among {faces:,}",
        "look them up in several parts, or keep fewer faces of each person in the gallery",
    )


def _joined(blocks: Sequence[KnownFaces]) -> KnownFaces:
    filled = [block for block in blocks if block.people] or blocks[:1]
    if len(filled) == 1:
        return filled[0]
    return KnownFaces(
        list(chain.from_iterable(block.people for block in filled)),
        np.concatenate([block.rows for block in filled]),
        list(chain.from_iterable(block.sources for block in filled)),
        np.concatenate([block.agreements for block in filled]),
    )


def _with_paths(faces: KnownFaces) -> list[Source]:
    """A face that came from no file is called `person/number`."""
    taken, numbers = {source.path for source in faces.sources if source}, count()

    def made_up(person: str) -> Source:
        paths = (f"{person}/{number}" for number in numbers)
        return Source(next(path for path in paths if path not in taken))

    return [
        source or made_up(person)
        for person, source in zip(faces.people, faces.sources, strict=True)
    ]


def _photo_of(source: Source | None) -> str | None:
    return source.path.rpartition("#")[0] if source else None


def _best_of_each(likeness: np.ndarray, people: Sequence[str], top: int) -> list[int]:
    """The best face of each of the `top` best people, without sorting the whole gallery."""
    best, considered = dict[str, int](), 0
    while len(best) < top and considered < len(likeness):
        considered = min(len(likeness), 8 * max(considered, top))
        faces = np.argpartition(likeness, -considered)[-considered:]
        for face in faces[np.lexsort((faces, -likeness[faces]))].tolist():
            best.setdefault(people[face], face)
    return list(best.values())[:top]


def _spelt(person: object) -> str:
    if not isinstance(person, str) or not person:
        raise InputError(f"a person's name must be a text, not {person!r}")
    return sys.intern(unicodedata.normalize("NFC", str(person)))


def _checked(people: list[str], embeddings: ArrayLike, agreements: ArrayLike = 1.0) -> KnownFaces:
    rows = np.asarray(embeddings) if people else np.empty((0, 0), np.float32)
    if rows.ndim != 2 or len(rows) != len(people) or rows.dtype.kind not in "fiu":
        raise InputError("a gallery takes a row of numbers for each face; see `Recognizer.embed`")
    check_rows(rows, people, "the gallery")
    if np.shape(agreements) not in ((), (len(people),)):
        raise InputError("a gallery takes one agreement, or one for each face")
    agreements = np.full(len(people), agreements, float)
    check_agreements(agreements, "the gallery")
    names, rows = list(map(_spelt, people)), rows.astype(np.float32, copy=False)
    return KnownFaces(names, rows, [None] * len(people), agreements)
