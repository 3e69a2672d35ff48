"""`Recognizer`: a trained model, pointed at people's own photos."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.faces.face import Face
from data_tools.faces.options import FindingKeywords, FindingOptions
from data_tools.faces.photo import Photo
from data_tools.progress import note
from data_tools.sources.given import PhotoLike, is_one_photo, list_given, one_photo
from prn_keras.inference.calibration import DEFAULT_FAR, Calibration, check_rate
from prn_keras.inference.decisions import Match, Verification, alike_by_blur, too_poor
from prn_keras.inference.distances import distance_matrix
from prn_keras.inference.embedder import Embedder
from prn_keras.inference.enrolling import calibration_from, check_embedded_by, gallery_from_folder
from prn_keras.inference.gallery import Candidate, Gallery
from prn_keras.inference.networks import Model, open_model
from prn_keras.inference.poor_photos import PoorPhotos
from prn_keras.inference.results import Embedded

DEFAULT_FPIR = 0.01

Photos = PhotoLike | Iterable[PhotoLike]
People = Gallery | str | PathLike[str]


class Recognizer:
    """Embeds, verifies and identifies faces, prepared exactly as the model's training set was.

    A photo is a path, an H×W×3 uint8 RGB array, a PIL image, encoded bytes or an open file. Of
    several faces, the large central one is taken. With `aligned=True` the photos are crops that are
    already aligned for this model, and stay as they are. Several threads may share one.

    `threshold` is a squared distance between unit embeddings. `threshold_from` says which faces it
    was calibrated on, for a false-accept rate `threshold_far`. Once it is set by hand, the plain
    distance alone decides, for any gallery and any photo.
    """

    def __init__(self, model: Model, embedder: Embedder) -> None:
        self._model, self._embedder = model, embedder
        self.fingerprint = embedder.maker.fingerprint
        self.calibration = Calibration.from_fields(model.description)
        self._given_threshold: float | None = None

    @classmethod
    def load(
        cls,
        model: str | PathLike[str],
        **finding: Unpack[FindingKeywords],
    ) -> Self:
        """From a name that `prn models` lists, a run folder, a SavedModel or an .onnx export.

        Args:
            detector: "mtcnn" or "yunet"; by default the one that the model's faces were found by.
            mesh_model, detector_model: Files to use in place of their downloads.
        """
        opened = open_model(Path(model))
        return cls(opened, Embedder.of(opened, options=FindingOptions(**finding)))

    @property
    def threshold(self) -> float | None:
        if self._given_threshold is None and self.calibration:
            return self.calibration.threshold
        return self._given_threshold

    @threshold.setter
    def threshold(self, distance: float | None) -> None:
        if distance is not None and not 0 <= distance <= 4:
            raise InputError(f"the threshold is {distance}; a distance is from 0 to 4")
        self._given_threshold = distance

    @property
    def threshold_far(self) -> float | None:
        return self.calibration.far if self.calibration else None

    @property
    def threshold_from(self) -> str | None:
        return self.calibration.origin if self.calibration else None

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
        threshold = self._threshold()
        photos = [one_photo(first, 0, aligned), one_photo(second, 1, aligned)]
        faces: list[Face] = []
        found = self._all_or_error(photos, visit=faces.append, thorough=True)
        rows, poor = found.embeddings, self._poor_photos(faces)
        distance = float(distance_matrix(rows[:1], rows[1:])[0, 0])
        reason = too_poor(poor, dict(zip(found.paths, rows, strict=True)))
        reason = reason or alike_by_blur(poor, rows[0], rows[1], threshold - distance)
        same = distance <= threshold and not reason
        return Verification(distance, threshold, same, reason, found.notes())

    def gallery(
        self, source: str | PathLike[str] | None = None, *, trust_embeddings: bool = False
    ) -> Gallery:
        """From a folder per person, a prepared set or an embeddings file; or else an empty one.

        `trust_embeddings` vouches that a file with no fingerprint is this model's.
        """
        if source is None:
            return Gallery(maker=self._embedder.maker)
        if not Path(source).is_file():
            return gallery_from_folder(Path(source), self._embedder)
        gallery = Gallery.load(source)
        check_embedded_by(self._embedder, gallery, trust_embeddings)
        gallery.maker, gallery.unverified_file = self._embedder.maker, None
        return gallery

    def identify(
        self,
        gallery: People,
        photos: Photos,
        *,
        top: int = 1,
        fpir: float = DEFAULT_FPIR,
        aligned: bool = False,
        trust_embeddings: bool = False,
    ) -> list[Match]:
        """A match for each photo, in order, with the `top` nearest people as its `candidates`.

        The threshold is set for this gallery, so that about a share `fpir` of strangers get a name.
        """
        if not isinstance(top, int) or top < 1:
            raise InputError(f"top is {top}; it must be at least 1")
        check_rate(fpir, "the false-positive rate")
        threshold = self._threshold()
        listed = list_given(photos, aligned)
        known = self._as_gallery(gallery, trust_embeddings).snapshot()
        if not known.people:
            raise InputError("the gallery is empty")
        if self._given_threshold is None and self.calibration:
            threshold = self.calibration.search_threshold(known, fpir)

        poors: list[PoorPhotos | None] = []
        found = self._embedder.main_faces(
            listed, visit=lambda face: poors.append(self._poor_photos([face])), thorough=True
        )
        matches = {path: Match(path, None, None, cause) for path, cause in found.skipped.items()}
        notes = found.notes_by_photo()
        for path, row, poor, nearest in zip(
            found.paths, found.embeddings, poors, known.nearest(found.embeddings, top), strict=True
        ):
            face, distance = nearest[0]
            reason = too_poor(poor, {"the face": row})
            reason = reason or alike_by_blur(poor, row, known.rows[face], threshold - distance)
            matches[path] = Match(
                path,
                known.people[face] if distance <= threshold and not reason else None,
                distance,
                notes=notes.get(path, []),
                candidates=[Candidate(known.people[n], each) for n, each in nearest],
                threshold=threshold,
                reason=reason,
            )
        return [matches[photo.name] for photo in listed]

    def calibrate(
        self,
        people: People,
        far: float = DEFAULT_FAR,
        *,
        save: bool = False,
        trust_embeddings: bool = False,
    ) -> float:
        """Measure the model on `people`, leaving out any that it is known to have trained on.

        Returns the new threshold, which accepts a share `far` of the pairs of different people.
        With `save`, the calibration is stored with the model.
        """
        check_rate(far, "the false-accept rate")
        if isinstance(people, Gallery) or Path(people).is_file():
            source: Gallery | Path = self._as_gallery(people, trust_embeddings)
        else:
            source = Path(people)
        calibration, notes = calibration_from(source, self._embedder, self._model.path, far)
        note(*notes)
        if isinstance(source, Gallery) and self.calibration:  # embeddings cannot be blurred
            calibration = replace(calibration, poor=self.calibration.poor)
        if save:
            stored = self._model.description
            first = stored.get("threshold_at_training", stored.get("threshold"))
            self._model.store(calibration.fields() | {"threshold_at_training": first})
        self.calibration, self._given_threshold = calibration, None
        return calibration.threshold

    def _as_gallery(self, people: People, trust_embeddings: bool) -> Gallery:
        if not isinstance(people, Gallery):
            return self.gallery(people, trust_embeddings=trust_embeddings)
        check_embedded_by(self._embedder, people, trust_embeddings)
        return people

    def _threshold(self) -> float:
        if self.threshold is None:
            raise InputError(f"{self._model.path}: has no threshold; see `prn calibrate`")
        return self.threshold

    def _poor_photos(self, faces: Sequence[Face]) -> PoorPhotos | None:
        if self._given_threshold is not None or not self.calibration:
            return None
        return self.calibration.poor or PoorPhotos.like(self._embedder.embed_faces, faces)

    def _all_or_error(self, photos: list[Photo], **options: Any) -> Embedded:
        result = self._embedder.main_faces(photos, **options)
        if result.skipped:
            raise InputError(first_of([f"{path}: {why}" for path, why in result.skipped.items()]))
        return result
