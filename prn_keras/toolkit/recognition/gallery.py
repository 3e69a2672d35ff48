"""`Gallery`: known people's embeddings, which may change while they are searched."""

import sys
import threading
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from data_tools.errors import InputError
from data_tools.sources.people import (
    UNKNOWN,
    NameLookup,
    check_people,
    composed,
    lookalike_notes,
    person_key,
)
from prn_keras.evaluation.embedding.embedder import Maker
from prn_keras.evaluation.metrics.distances import check_vectors
from prn_keras.toolkit.recognition.matches import Candidate, nearest_candidates
from prn_keras.toolkit.recognition.reading.embeddings_file import (
    EmbeddingsFile,
    embeddings_output,
    write_embeddings,
)
from prn_keras.toolkit.recognition.reading.results import a_few
from prn_keras.toolkit.recognition.reading.table import Embeddings, check_agreements
from prn_keras.toolkit.recognition.search import FaceIndex


class _Addition(NamedTuple):
    """Some faces that were added since the gallery was last read."""

    people: list[str]
    vectors: np.ndarray
    agreements: np.ndarray


class Gallery:
    """The person of each row of `embeddings`. It may be changed while other threads search it.

    `Recognizer.gallery` makes one, or an empty one, that knows its model's `fingerprint`, so that
    no other model uses it. `notes` lists skipped photos and choices of face. `unverified_file` is
    the file that it was loaded from, unless the user has vouched for that.

    Different names are different people, and `notes` says if two look like one.

    >>> gallery = Gallery(["Ann Lee", "Bob"], [[1.0, 0.0], [0.0, 1.0]])
    >>> gallery.add("Ann Lee", [0.6, 0.8])
    >>> gallery.people
    ['Ann Lee', 'Bob', 'Ann Lee']
    >>> gallery.nearest([[0.0, 2.0]])
    [[Candidate(person='Bob', distance=0.0)]]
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
        self._names: dict[str, tuple[str, ...]] = {}  # by `person_key`; sets take far more memory
        no_faces = Embeddings.of(np.empty((0, 0), np.float32))
        self._named = FaceIndex(no_faces)
        self._unnamed = no_faces  # bystanders and loose photos, which only an archive's search sees
        self._additions: list[_Addition] = []
        if people := list(people):
            self._add(people, np.asarray(embeddings), agreements)

    @classmethod
    def of(cls, faces: Embeddings, where: object, notes: Iterable[str] = ()) -> Self:
        """From a table of faces, which came from `where`."""
        check_people(where, faces.people.tolist(), faces.sources.tolist())
        gallery, is_named = cls(notes=notes, maker=faces.maker), faces.people != UNKNOWN
        named = faces.take(is_named)
        people = np.array(gallery._spelt(named.people.tolist()), object)
        gallery._named = FaceIndex(replace(named, people=people))
        gallery._unnamed = replace(faces.take(~is_named), skipped={}, folders=())
        if is_named.any():
            loose = faces.sources[~is_named & faces.is_main]
            skips = [f"Skipped {source}: not in a person's folder" for source in loose]
            gallery.notes += a_few(skips, "are in no person's folder")
        if is_named.any() and not faces.is_main.all():
            gallery.notes.append(f"{where}: only the main face of a photo or video is its person's")
        return gallery

    @classmethod
    def load(cls, file: str | PathLike[str], *, trust_embeddings: bool = False) -> Self:
        """From `save`, or from `prn embed`.

        A file with no fingerprint is matched against a model only with `trust_embeddings`.
        """
        gallery = cls.of(EmbeddingsFile(Path(file), may_be_empty=True).read(), file)
        gallery.unverified_file = None if trust_embeddings else Path(file)
        return gallery

    @property
    def people(self) -> list[str]:
        """The person of each face, as a new list."""
        return self.named().faces.people.tolist()

    @property
    def embeddings(self) -> np.ndarray:
        """A read-only row for each of `people`."""
        return self.named().faces.vectors

    @property
    def fingerprint(self) -> str | None:
        return self.maker.fingerprint

    def __len__(self) -> int:
        with self._lock:
            return len(self._named.faces) + sum(len(each.people) for each in self._additions)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return vars(self) | {"_named": self.named(), "_additions": [], "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def named(self) -> FaceIndex:
        """The faces that have a person, as they are now."""
        with self._lock:
            if self._additions:
                people, vectors, agreements = zip(*self._additions, strict=True)
                added = Embeddings.of(
                    np.concatenate(vectors),
                    people=[name for names in people for name in names],
                    agreements=np.concatenate(agreements),
                )
                self._named = FaceIndex(Embeddings.joined([self._named.faces, added], self.maker))
                self._additions = []
            return self._named

    def every_face(self) -> Embeddings:
        """The named faces as they are now, and then the others."""
        with self._lock:
            return Embeddings.joined([self.named().faces, self._unnamed], self.maker)

    @property
    def size(self) -> int:
        """The numbers in each embedding, or 0 while there is none."""
        with self._lock:
            held = [self._named.faces.vectors, self._unnamed.vectors]
            held += [addition.vectors for addition in self._additions[:1]]
            return next((vectors.shape[1] for vectors in held if len(vectors)), 0)

    def add(self, person: str, embeddings: ArrayLike, agreements: ArrayLike = 1.0) -> None:
        """One face (D,) or several (N, D) of a person, from `Recognizer.embed`.

        For videos' tracks, also give their `agreements`, from `Recognizer.embed_batch`.
        """
        vectors = np.array(embeddings, ndmin=2)
        self._add([person] * len(vectors), vectors, agreements)

    def remove(self, person: str) -> None:
        """Every face of theirs, and all else that came from their photos."""
        with self._lock:
            faces = self.named().faces
            if not (name := NameLookup(set(faces.people)).exactly(_checked_name(person))):
                raise InputError(f"the gallery has nobody called {person!r}")
            key = person_key(name)
            self._names[key] = tuple(other for other in self._names[key] if other != name)
            is_theirs = faces.people == name
            their_photos = set(faces.sources[is_theirs].tolist())
            is_elsewhere = [source not in their_photos for source in self._unnamed.sources]
            self._unnamed = self._unnamed.take(np.array(is_elsewhere, bool))
            skipped = {
                source: reason
                for source, reason in faces.skipped.items()
                if f"/{name}/" not in f"/{composed(source)}"
            }
            self._named = FaceIndex(replace(faces.take(~is_theirs), skipped=skipped))

    def save(self, file: str | PathLike[str], *, overwrite: bool = False) -> None:
        """As an embeddings file (.npz). It replaces one of ours, and another with `overwrite`."""
        output = embeddings_output(file, overwrite)
        with self._lock:  # to the end, or an earlier state could be the last one written
            write_embeddings(_with_sources(self.every_face()), output)

    def nearest(self, rows: ArrayLike, top: int = 1) -> list[list[Candidate]]:
        """For each of the embeddings in `rows`, the `top` nearest people, each once."""
        index, probes = self.named(), np.asarray(rows)
        if not len(index.faces):
            raise InputError("the gallery is empty")
        return [
            nearest_candidates(index, probe, cosines, top)
            for probe, cosines in zip(probes, index.cosines(probes), strict=True)
        ]

    def _add(self, people: list[str], vectors: np.ndarray, agreements: ArrayLike) -> None:
        if vectors.ndim != 2 or len(vectors) != len(people) or vectors.dtype.kind not in "fiu":
            raise InputError(
                "a gallery takes a row of numbers for each face; see `Recognizer.embed`"
            )
        check_vectors(vectors, people, "the gallery")
        if np.shape(agreements) not in ((), (len(people),)):
            raise InputError("a gallery takes one agreement, or one for each face")
        agreements = np.full(len(people), agreements, float)
        check_agreements(agreements, "the gallery")
        with self._lock:
            if self.size not in (0, vectors.shape[1]):
                raise InputError(
                    f"the gallery has {self.size} numbers a face, not {vectors.shape[1]}"
                )
            vectors = vectors.astype(np.float32, copy=False)
            self._additions.append(_Addition(self._spelt(people), vectors, agreements))

    def _spelt(self, people: list[str]) -> list[str]:
        """Each name in its composed form."""
        spelling = {given: _checked_name(given) for given in dict.fromkeys(people)}
        alike = list[str]()
        for name in spelling.values():
            key = person_key(name)
            if name not in (known := self._names.get(key, ())):
                self._names[key] = (*known, name)
                alike += self._names[key] if known else ()
        self.notes += lookalike_notes(alike)
        return [spelling[name] for name in people]


def _checked_name(person: object) -> str:
    if not isinstance(person, str) or not person:
        raise InputError(f"a person's name must be a text, not {person!r}")
    return sys.intern(composed(str(person)))


def _with_sources(faces: Embeddings) -> Embeddings:
    """A face that came from no photo is called `person/number`."""
    sources, numbers = faces.sources.copy(), count()
    taken = set(sources.tolist())
    for row in np.flatnonzero(sources == ""):
        names = (f"{faces.people[row]}/{number}" for number in numbers)
        sources[row] = next(name for name in names if name not in taken)
    return replace(faces, sources=sources)
