"""`Recognizer`: a trained model, pointed at people's own photos."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Self, Unpack

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.faces.face import Face
from data_tools.faces.options import FindingKeywords, FindingOptions
from data_tools.photos.photo import Photo
from data_tools.progress import note
from data_tools.sources.given import PhotoLike, is_one_photo, list_given, one_photo
from data_tools.sources.video import is_video
from prn_keras.embedding.embedder import Embedder
from prn_keras.embedding.networks import Model, open_model
from prn_keras.embedding.results import Embedded
from prn_keras.embedding.videos import embed_media
from prn_keras.recognition.decisions import Match, Verification, alike_by_blur, too_poor
from prn_keras.recognition.enrolling import (
    calibration_from,
    check_embedded_by,
    count_faces,
    gallery_from_folder,
)
from prn_keras.recognition.gallery import Candidate, Gallery, KnownFaces, check_search_size
from prn_keras.recognition.probes import Probe, ProbeReader, count_probes
from prn_keras.recognition.verifying import SideReader, several_people
from prn_keras.scores.calibration import DEFAULT_FAR, Calibration, check_rate
from prn_keras.scores.distances import distance_matrix
from prn_keras.scores.poor_photos import PoorPhotos
from prn_keras.scores.templates import tightened

DEFAULT_FPIR = 0.01
FEW_PROBES = 1000  # no gallery that fits in memory is too large for these, so it is not counted

Photos = PhotoLike | Iterable[PhotoLike]
People = Gallery | str | PathLike[str]


class Recognizer:
    """Embeds, verifies and identifies faces, prepared exactly as the model's training set was.

    A photo is a path, an H×W×3 uint8 RGB array, a PIL image, encoded bytes or an open file. Of
    several faces, the large central one is taken. With `aligned=True` the photos are crops that are
    already aligned for this model, and stay as they are. A video is a path.
    Several threads may share one.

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
        """(D,) for a photo, or (N, D) for a list or a folder. A photo with no face is an error.

        A video gives one row, of its main track.
        """
        listed = list_given(photos, aligned, videos=True)
        found = embed_media(listed, self._embedder, self.calibration, all_tracks=False)
        if found.skipped:
            raise InputError(first_of([f"{path}: {why}" for path, why in found.skipped.items()]))
        row_of = {found.source_of(path): n for n, path in enumerate(found.paths)}
        rows = found.embeddings[[row_of[each.name] for each in listed]]
        return rows[0] if is_one_photo(photos) else rows

    def embed_batch(self, photos: Photos, *, aligned: bool = False) -> Embedded:
        """Like `embed`, but it names the rows, gives every track, and lists what had no face."""
        listed = list_given(photos, aligned, videos=True)
        return embed_media(listed, self._embedder, self.calibration)

    def faces(self, photo: PhotoLike) -> Embedded:
        """Every face in a photo or track in a video, the main one first, with their `boxes`."""
        one = one_photo(photo)
        if not is_video(one):
            one = one._replace(content=one.pixels())
        return embed_media([one], self._embedder, self.calibration, all_faces=True)

    def verify(self, first: PhotoLike, second: PhotoLike, *, aligned: bool = False) -> Verification:
        """Whether both show the same person. Each is a photo, a folder or a video."""
        threshold = self._threshold()
        sides = SideReader(self._embedder, self.calibration, threshold, aligned).read(first, second)
        one, other = (side.template for side in sides)
        distance = float(distance_matrix(one.row[None], other.row[None])[0, 0])
        threshold = self._for_templates(threshold, one.agreement * other.agreement)
        poor = self._poor_photos([each.face for each in (one, other) if each.face])
        reason = several_people(sides) if self._given_threshold is None else None
        reason = reason or too_poor(poor, {side.name: side.template.row for side in sides})
        reason = reason or alike_by_blur(poor, one.row, other.row, threshold - distance)
        same = distance <= threshold and not reason
        notes = list(dict.fromkeys(text for side in sides for text in side.notes))
        return Verification(distance, threshold, same, reason, notes)

    def gallery(
        self, source: str | PathLike[str] | None = None, *, trust_embeddings: bool = False
    ) -> Gallery:
        """From a folder per person, a prepared set or an embeddings file; or else an empty one.

        `trust_embeddings` vouches that a file with no fingerprint is this model's.
        """
        if source is None:
            return Gallery(maker=self._embedder.maker)
        if not Path(source).is_file():
            return gallery_from_folder(Path(source), self._embedder, self.calibration)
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

        A video gives a match for each track, and an embeddings file one for each row.
        The threshold is set for this gallery, so that about a share `fpir` of strangers get a name.
        """
        if not isinstance(top, int) or top < 1:
            raise InputError(f"top is {top}; it must be at least 1")
        check_rate(fpir, "the false-positive rate")
        self._threshold()  # refuse before a gallery is embedded
        listed = list_given(photos, aligned, videos=True)
        self._check_search_size(gallery, listed)
        known = self._as_gallery(gallery, trust_embeddings).snapshot()
        threshold = self._search_threshold(known, fpir)

        reader = ProbeReader(self._embedder, self.calibration, self._poor_photos, trust_embeddings)
        probes = reader.read(listed)
        rows = np.array([probe.template.row for probe in probes if probe.template])
        nearest = iter(known.nearest(rows, top))
        return [
            self._match(probe, known, next(nearest), threshold)
            if probe.template
            else Match(probe.path, None, None, probe.skipped)
            for probe in probes
        ]

    def check_search_size(self, gallery: People, photos: Photos) -> None:
        """Refuse a search that would take over a day, as `identify` does, and embed nothing."""
        self._check_search_size(gallery, list_given(photos, False, videos=True))

    def search_threshold(self, gallery: Gallery, fpir: float = DEFAULT_FPIR) -> float:
        """The threshold that `identify` has for single photos in this gallery."""
        return self._search_threshold(gallery.snapshot(), fpir)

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
        source = people if isinstance(people, Gallery) else Path(people)
        calibration, notes = calibration_from(
            source, self._embedder, self._model.path, far, trust_embeddings
        )
        note(*notes)
        is_embedded = isinstance(source, Gallery) or source.is_file()
        if is_embedded and self.calibration and self.calibration.poor:  # they cannot be blurred
            poor = replace(self.calibration.poor, strangers=calibration.spread)
            calibration = replace(calibration, poor=poor)
        if save:
            stored = self._model.description
            first = stored.get("threshold_at_training", stored.get("threshold"))
            self._model.store(calibration.fields() | {"threshold_at_training": first})
        self.calibration, self._given_threshold = calibration, None
        return calibration.threshold

    def _check_search_size(self, gallery: People, listed: Sequence[Photo]) -> None:
        if (probes := count_probes(listed)) > FEW_PROBES:
            faces = count_faces(gallery if isinstance(gallery, Gallery) else Path(gallery))
            check_search_size(probes, faces, self._embedder.size)

    def _as_gallery(self, people: People, trust_embeddings: bool) -> Gallery:
        if not isinstance(people, Gallery):
            return self.gallery(people, trust_embeddings=trust_embeddings)
        check_embedded_by(self._embedder, people, trust_embeddings)
        return people

    def _threshold(self) -> float:
        if self.threshold is None:
            raise InputError(f"{self._model.path}: has no threshold; see `prn calibrate`")
        return self.threshold

    def _search_threshold(self, known: KnownFaces, fpir: float) -> float:
        if not known.people:
            raise InputError("the gallery is empty")
        if self._given_threshold is None and self.calibration:
            return self.calibration.search_threshold(known, fpir)
        return self._threshold()

    def _for_templates(self, threshold: float, agreement: float) -> float:
        return tightened(threshold, agreement) if self._given_threshold is None else threshold

    def _poor_photos(self, faces: Sequence[Face]) -> PoorPhotos | None:
        if self._given_threshold is not None or not self.calibration:
            return None
        embed, strangers = self._embedder.embed_faces, self.calibration.spread
        return self.calibration.poor or PoorPhotos.like(embed, faces, strangers)

    def _match(
        self, probe: Probe, known: KnownFaces, nearest: list[tuple[int, float]], threshold: float
    ) -> Match:
        assert probe.template
        row, (face, distance) = probe.template.row, nearest[0]
        agreement = probe.template.agreement * float(known.agreements[face])
        threshold = self._for_templates(threshold, agreement)
        reason = too_poor(probe.poor, {"the face": row})
        reason = reason or alike_by_blur(probe.poor, row, known.rows[face], threshold - distance)
        start, end = probe.template.times or (None, None)
        return Match(
            probe.path,
            known.people[face] if distance <= threshold and not reason else None,
            distance,
            notes=probe.notes,
            candidates=[Candidate(known.people[n], each) for n, each in nearest],
            threshold=threshold,
            reason=reason,
            start=start,
            end=end,
        )
