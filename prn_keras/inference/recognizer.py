"""`Recognizer`: a trained model, pointed at people's own photos."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Self, Unpack

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.faces.options import FindingKeywords, FindingOptions
from data_tools.faces.photo import Photo
from data_tools.prepared.reading import stored_photos
from data_tools.prepared.store import is_prepared
from data_tools.sources.folder import list_photos
from data_tools.sources.given import PhotoLike, is_one_photo, list_given, one_photo
from data_tools.sources.people import check_people
from prn_keras.inference.distances import distance_matrix, threshold_at_far
from prn_keras.inference.embedder import Embedder
from prn_keras.inference.gallery import Candidate, Gallery
from prn_keras.inference.networks import OnnxModel, SavedModel, open_model
from prn_keras.inference.results import Embedded
from prn_keras.runs.description import seen_people

ROWS_PER_BLOCK = 256
STRANGERS = 32
Photos = PhotoLike | Iterable[PhotoLike]


@dataclass(frozen=True)
class Verification:
    """`same` is `distance <= threshold`. `notes` says which face was taken, and if turned."""

    distance: float
    threshold: float
    same: bool
    notes: list[str] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Match:
    """`distance` is to the nearest gallery photo, and `person` is None if that is too far.

    A photo that gave no face has no distance, and the reason in `skipped`. `candidates` are the
    nearest people, each with `person` and `distance`, whether within the threshold or not.
    """

    path: str
    person: str | None
    distance: float | None
    skipped: str | None = None
    notes: list[str] = field(default_factory=list, repr=False)
    candidates: list[Candidate] = field(default_factory=list, repr=False)


class Recognizer:
    """Embeds, verifies and identifies faces, prepared exactly as the model's training set was.

    A photo is a path, an H×W×3 uint8 RGB array, a PIL image, encoded bytes or an open file. Of
    several faces, the large central one is taken. With `aligned=True` the photos are crops that are
    already aligned for this model, and nothing is detected. Several threads may share one.

    `threshold` is a squared distance between unit embeddings, and may be set. `threshold_from` says
    which faces it was calibrated on, for a false-accept rate `threshold_far`.
    """

    def __init__(self, model: SavedModel | OnnxModel, embedder: Embedder) -> None:
        self._model, self._embedder, stored = model, embedder, model.description
        self.fingerprint = embedder.maker.fingerprint
        self.threshold: float | None = stored.get("threshold")
        self.threshold_far: float | None = stored.get("threshold_far", 0.01)
        self.threshold_from: str = stored.get("threshold_from", "validation faces")
        self._calibrated = self.threshold

    @classmethod
    def load(
        cls,
        model: str | PathLike[str],
        **finding: Unpack[FindingKeywords],
    ) -> Self:
        """From a run folder, an exported SavedModel or an exported .onnx file.

        Args:
            detector: "mtcnn" or "yunet"; by default the one that the model's faces were found by.
            mesh_model, detector_model: Files to use in place of their downloads.
        """
        opened = open_model(Path(model))
        return cls(opened, Embedder.of(opened, options=FindingOptions(**finding)))

    def embed(self, photos: Photos, *, aligned: bool = False) -> np.ndarray:
        """(D,) for a photo, or (N, D) for a list or a folder. A photo with no face is an error."""
        rows = self._all_or_error(list_given(photos, aligned)).embeddings
        return rows[0] if is_one_photo(photos) else rows

    def embed_batch(self, photos: Photos, *, aligned: bool = False) -> Embedded:
        """Like `embed`, but it names the rows, and skips and lists the photos with no face."""
        return self._embedder.main_faces(list_given(photos, aligned))

    def faces(self, photo: PhotoLike) -> Embedded:
        """Every face in a photo, the main one first, with `boxes` and `embeddings`."""
        one = one_photo(photo)
        return self._embedder.every_face([one._replace(content=one.pixels())])

    def verify(self, first: PhotoLike, second: PhotoLike, *, aligned: bool = False) -> Verification:
        """Whether two photos show the same person."""
        threshold, both = (
            self._threshold(),
            [one_photo(first, 0, aligned), one_photo(second, 1, aligned)],
        )
        result = self._all_or_error(both, thorough=True)
        distance = float(distance_matrix(result.embeddings[:1], result.embeddings[1:])[0, 0])
        return Verification(distance, threshold, distance <= threshold, result.notes())

    def gallery(self, source: str | PathLike[str] | None = None) -> Gallery:
        """From a folder per person, a prepared set or an embeddings file; or else an empty one."""
        if source is None:
            return Gallery(maker=self._embedder.maker)
        if (source := Path(source)).is_file():
            return self._own(Gallery.load(source), source)
        photos = stored_photos(source) if is_prepared(source) else list(list_photos(source))
        check_people(source, (p.person for p in photos), (p.name for p in photos))
        known = self._embedder.main_faces([photo for photo in photos if photo.person])
        known.skipped |= {p.name: "not in a person's folder" for p in photos if not p.person}
        if not known.paths:
            raise InputError(
                f"{source}: no faces in a folder per person, as in {source}/name/1.jpg"
            )
        people = [path.partition("/")[0] for path in known.paths]
        return Gallery(people, known.embeddings, known.notes(), maker=self._embedder.maker)

    def identify(
        self,
        gallery: Gallery | str | PathLike[str],
        photos: Photos,
        *,
        top: int = 1,
        aligned: bool = False,
    ) -> list[Match]:
        """A match for each photo, in order, with the `top` nearest people as its `candidates`."""
        if not isinstance(top, int) or top < 1:
            raise InputError(f"top is {top}; it must be at least 1")
        threshold, listed, known = (
            self._threshold(),
            list_given(photos, aligned),
            self._own(gallery),
        )
        found = self._embedder.main_faces(listed, thorough=True)
        matches = {path: Match(path, None, None, reason) for path, reason in found.skipped.items()}
        notes, crowded = found.notes_by_photo(), self._too_large(known)
        for path, candidates in zip(found.paths, known.nearest(found.embeddings, top), strict=True):
            person, distance = candidates[0]
            told = notes.get(path, []) + crowded
            matches[path] = Match(
                path, person if distance <= threshold else None, distance, None, told, candidates
            )
        return [matches[photo.name] for photo in listed]

    def calibrate(
        self, people: Gallery | str | PathLike[str], far: float = 0.01, *, save: bool = False
    ) -> float:
        """Set the threshold to accept a share `far` of the pairs of different `people`.

        Use people the model never trained on. With `save`, it is stored with the model.
        """
        if not 0 < far < 1:
            raise InputError(f"the false-accept rate is {far}; it must be between 0 and 1")
        rows, names = (known := self._own(people)).embeddings, known.people
        _, labels, counts = np.unique(names, return_inverse=True, return_counts=True)
        if (pairs := int(counts.sum() ** 2 - np.sum(counts**2)) // 2) * far < 1 - 1e-9:
            raise InputError(
                f"a false-accept rate of {far:g} needs {1 / far:,.0f} pairs of different people's "
                f"faces, and there are {pairs:,}"
            )
        blocks = (
            slice(start, start + ROWS_PER_BLOCK) for start in range(0, len(rows), ROWS_PER_BLOCK)
        )
        impostors = (distance_matrix(rows[b], rows)[labels[b, None] < labels] for b in blocks)
        self.threshold = self._calibrated = threshold_at_far(impostors, pairs, far)
        self.threshold_far, self.threshold_from = (
            far,
            f"{len(labels)} faces of {len(counts)} other people",
        )
        if seen := seen_people(names, self._embedder.maker.trained_on):
            self.threshold_from = (
                f"{len(labels)} faces of {len(counts)} people, {seen} of whom the model trained on"
            )
        if save:
            stored, fields = (
                self._model.description,
                ("threshold", "threshold_far", "threshold_from"),
            )
            first = {
                "threshold_at_training": stored.get(
                    "threshold_at_training", stored.get("threshold")
                )
            }
            self._model.store(first | {name: getattr(self, name) for name in fields})
        return self.threshold

    def _own(self, gallery: Gallery | str | PathLike[str], name: object = "the gallery") -> Gallery:
        """Another model's embeddings are meaningless here, even if they are as long."""
        if not isinstance(gallery, Gallery):
            return self.gallery(gallery)
        if len(gallery) and (size := gallery.embeddings.shape[1]) != self._embedder.size:
            raise InputError(
                f"{name}: has embeddings of {size} numbers, and this model gives "
                f"{self._embedder.size}; embed the gallery with this model"
            )
        self._embedder.maker.check_same(gallery.maker, name)
        return gallery

    def _too_large(self, gallery: Gallery) -> list[str]:
        """A stranger has a chance of a false match with every person in the gallery."""
        people = len(set(gallery.people))
        if self.threshold_far and self.threshold == self._calibrated:
            matched = 1 - (1 - self.threshold_far) ** people
        elif people > STRANGERS:  # the rate is unknown, so some of its own people stand in
            sample = gallery.embeddings[:: len(gallery) // STRANGERS]
            matched = np.mean(
                [each[1].distance <= self._threshold() for each in gallery.nearest(sample, 2)]
            ).item()
        else:
            return []
        return [
            f"Among {people:,} people, this threshold would match most strangers to someone; "
            f"calibrate with --far {0.01 / people:.1g} or less"
        ] * (matched > 0.5)

    def _threshold(self) -> float:
        if self.threshold is None:
            raise InputError(f"{self._model.path}: has no threshold; see `prn calibrate`")
        if not 0 <= self.threshold + 1e-9 <= 4 + 1e-9:
            raise InputError(f"the threshold is {self.threshold}; a distance is from 0 to 4")
        return self.threshold

    def _all_or_error(self, photos: list[Photo], thorough: bool = False) -> Embedded:
        result = self._embedder.main_faces(photos, thorough=thorough)
        if result.skipped:
            raise InputError(first_of([f"{path}: {why}" for path, why in result.skipped.items()]))
        return result
