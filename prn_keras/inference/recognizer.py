"""`Recognizer`: a trained model, pointed at people's own photos."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.faces.photo import Photo
from data_tools.sources.folder import PhotoLike, list_given, list_photos, one_photo
from prn_keras.inference.distances import distance_matrix, threshold_at_far
from prn_keras.inference.embedder import Embedder
from prn_keras.inference.embeddings_file import EmbeddingsFile
from prn_keras.inference.results import Embedded
from prn_keras.runs.description import read_description, stored_fields, write_description
from prn_keras.runs.folder import MODEL_DESCRIPTION, find_saved_model

ROWS_PER_BLOCK = 256


@dataclass(frozen=True)
class Verification:
    """`same` is `distance <= threshold`. `notes` says which of several faces was taken."""

    distance: float
    threshold: float
    same: bool
    notes: list[str] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Match:
    """`distance` is to the nearest gallery photo, and `person` is None if that is too far.

    A photo that gave no face has no distance, and the reason in `skipped`.
    """

    path: str
    person: str | None
    distance: float | None
    skipped: str | None = None
    notes: list[str] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Gallery:
    """The person of each row of `embeddings`. `notes` lists skipped photos and choices of face."""

    people: list[str]
    embeddings: np.ndarray
    notes: list[str] = field(default_factory=list, repr=False)


class Recognizer:
    """Embeds, verifies and identifies faces, prepared exactly as the model's training set was.

    A photo is a path or an H×W×3 uint8 RGB array. Of several faces, the large central one is
    taken. `threshold` is a squared distance between unit embeddings, and may be set.
    `threshold_from` says which faces it was calibrated on, for a false-accept rate `threshold_far`.
    """

    def __init__(self, embedder: Embedder, saved_model: Path) -> None:
        self._embedder, self._description = embedder, saved_model / MODEL_DESCRIPTION
        stored = read_description(self._description)
        self.threshold: float | None = stored.get("threshold")
        self.threshold_far: float | None = stored.get("threshold_far", 0.01)
        self.threshold_from: str = stored.get("threshold_from", "validation faces")

    @classmethod
    def load(
        cls, model: str | PathLike[str], *, mesh_model: str | PathLike[str] | None = None
    ) -> Self:
        """From a run folder or an exported SavedModel."""
        folder, _ = find_saved_model(Path(model))
        return cls(Embedder.load(Path(model), mesh_model=mesh_model), folder)

    def embed(self, photos: PhotoLike | Iterable[PhotoLike]) -> np.ndarray:
        """(D,) for a photo, or (N, D) for a list or a folder. A photo with no face is an error."""
        result = self._all_or_error(list_given(photos))
        is_one = (
            np.ndim(photos) == 3
            if isinstance(photos, np.ndarray)
            else isinstance(photos, str | PathLike) and Path(photos).is_file()
        )
        return result.embeddings[0] if is_one else result.embeddings

    def embed_batch(self, photos: PhotoLike | Iterable[PhotoLike]) -> Embedded:
        """Like `embed`, but it names the rows, and skips and lists the photos with no face."""
        return self._embedder.main_faces(list_given(photos))

    def faces(self, photo: PhotoLike) -> Embedded:
        """Every face in a photo, the main one first, with `boxes` and `embeddings`."""
        one = one_photo(photo)
        return self._embedder.every_face([one._replace(content=one.pixels())])

    def verify(self, first: PhotoLike, second: PhotoLike) -> Verification:
        """Whether two photos show the same person."""
        threshold = self._threshold()
        result = self._all_or_error([one_photo(first, 0), one_photo(second, 1)], thorough=True)
        distance = float(distance_matrix(result.embeddings[:1], result.embeddings[1:])[0, 0])
        return Verification(distance, threshold, distance <= threshold, result.notes())

    def gallery(self, source: str | PathLike[str]) -> Gallery:
        """From a folder per person, or from the embeddings file of such a folder."""
        source = Path(source)
        if source.is_file():
            file = EmbeddingsFile(source)
            known = Embedded(file.paths, file.take(file.paths), [None] * len(file.paths))
            if (size := known.embeddings.shape[1]) != self._embedder.size:
                raise InputError(
                    f"{source}: has embeddings of {size} numbers, and this model gives "
                    f"{self._embedder.size}; embed the gallery with this model"
                )
            if loose := [path for path in file.paths if not Photo(path, source).person]:
                raise InputError(f"{source}: a path is in no person's folder: {first_of(loose)}")
        else:
            photos = list(list_photos(source))
            known = self._embedder.main_faces([photo for photo in photos if photo.person])
            known.skipped |= {p.name: "not in a person's folder" for p in photos if not p.person}
            if not known.paths:
                raise InputError(
                    f"{source}: no faces in a folder per person, as in {source}/name/1.jpg"
                )
        return Gallery(
            [Photo(path, source).person for path in known.paths], known.embeddings, known.notes()
        )

    def identify(
        self, gallery: Gallery | str | PathLike[str], photos: PhotoLike | Iterable[PhotoLike]
    ) -> list[Match]:
        """A match for each photo, in order."""
        threshold, listed = self._threshold(), list_given(photos)
        known = gallery if isinstance(gallery, Gallery) else self.gallery(gallery)
        found = self._embedder.main_faces(listed, thorough=True)
        matches = {path: Match(path, None, None, reason) for path, reason in found.skipped.items()}
        choices = found.choices()
        for start, block in _distance_blocks(found.embeddings, known.embeddings):
            for path, distances in zip(found.paths[start:], block, strict=False):
                nearest = int(distances.argmin())
                person = known.people[nearest] if distances[nearest] <= threshold else None
                notes = [choices[path]] if path in choices else []
                matches[path] = Match(path, person, float(distances[nearest]), notes=notes)
        return [matches[photo.name] for photo in listed]

    def calibrate(
        self, people: Gallery | str | PathLike[str], far: float = 0.01, *, save: bool = False
    ) -> float:
        """Set the threshold to accept a share `far` of the pairs of different `people`.

        Use people the model never trained on. With `save`, it is stored with the model.
        """
        if not 0 < far < 1:
            raise InputError(f"the false-accept rate is {far}; it must be between 0 and 1")
        known = people if isinstance(people, Gallery) else self.gallery(people)
        _, labels, counts = np.unique(known.people, return_inverse=True, return_counts=True)
        if (pairs := int(counts.sum() ** 2 - np.sum(counts**2)) // 2) * far < 1 - 1e-9:
            raise InputError(
                f"a false-accept rate of {far:g} needs {1 / far:,.0f} pairs of different people's "
                f"faces, and there are {pairs:,}"
            )
        impostors = (
            block[labels[start : start + len(block), None] < labels]
            for start, block in _distance_blocks(known.embeddings, known.embeddings)
        )
        self.threshold, self.threshold_far = threshold_at_far(impostors, pairs, far), far
        self.threshold_from = f"{len(labels)} faces of {len(counts)} other people"
        if save:
            stored = stored_fields(read_description(self._description))
            stored.setdefault("threshold_at_training", stored.get("threshold"))
            calibration = {
                name: getattr(self, name)
                for name in ("threshold", "threshold_far", "threshold_from")
            }
            write_description(self._description, stored | calibration)
        return self.threshold

    def _threshold(self) -> float:
        if self.threshold is None:
            raise InputError(f"{self._embedder.origin}: has no threshold; see `prn calibrate`")
        if not 0 <= self.threshold + 1e-9 <= 4 + 1e-9:
            raise InputError(f"the threshold is {self.threshold}; a distance is from 0 to 4")
        return self.threshold

    def _all_or_error(self, photos: list[Photo], thorough: bool = False) -> Embedded:
        result = self._embedder.main_faces(photos, thorough=thorough)
        if result.skipped:
            raise InputError(first_of([f"{path}: {why}" for path, why in result.skipped.items()]))
        return result


def _distance_blocks(rows: np.ndarray, known: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for start in range(0, len(rows), ROWS_PER_BLOCK):
        yield start, distance_matrix(rows[start : start + ROWS_PER_BLOCK], known)
