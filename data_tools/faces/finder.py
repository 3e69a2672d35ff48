"""From photos to their aligned faces, using what the source says about each."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from data_tools.errors import InputError
from data_tools.faces.alignment import CROP_SIZES, FRONTAL_POINTS
from data_tools.faces.decoding import UnreadablePhoto, encode_crop
from data_tools.faces.detectors import DETECTORS
from data_tools.faces.detectors.search import Search
from data_tools.faces.face import Face, aligned_face, central_face, unwarped_face
from data_tools.faces.geometry import Detection, move_points, similarity
from data_tools.faces.landmarkers import LANDMARKERS
from data_tools.faces.landmarkers.fitted import fitted_landmarks
from data_tools.faces.options import FindingOptions
from data_tools.faces.photo import Photo
from data_tools.faces.pose import estimate_pose
from data_tools.faces.preparation import Preparation
from data_tools.progress import note

NO_FACE = "no face found"
PIXELS_IN_MEMORY = 20_000_000
WINDOW_TO_BOX = 1.5  # the part of a photo that is searched around a given box
CROP_TO_BOX = 1.1  # about what an aligned crop spans


@dataclass(frozen=True)
class Skip:
    reason: str


@dataclass(frozen=True)
class Finder:
    """With `central_crop`, a photo with no face gives a crop of that share of its shorter side.

    A given box or an aligned crop always gives a face. `thorough` also looks for small faces beside
    a large one.
    """

    preparation: Preparation
    landmarker_file: Path | None
    detector_file: Path | None
    central_crop: float | None = None
    thorough: bool = False

    @classmethod
    def of(cls, preparation: Preparation, options: FindingOptions | None = None) -> Self:
        """Fetches the models that it needs, or takes them from the files given."""
        options = options or FindingOptions()
        detector = DETECTORS[preparation.detector]
        if options.detector_model and not detector.model:
            raise InputError(
                f"{options.detector_model}: --detector-model goes with --detector yunet"
            )
        landmarker = LANDMARKERS["mesh" if detector.is_coarse else preparation.landmarks]
        detector_file = detector.model.fetch(options.detector_model) if detector.model else None
        return cls(preparation, landmarker.model_file(options.mesh_model), detector_file)

    @classmethod
    def for_model(cls, own: Preparation, options: FindingOptions | None = None) -> Self:
        """As the model's `own` faces were made, unless another detector is asked for."""
        detector = options.detector if options and options.detector else own.detector
        finder = cls.of(replace(own, detector=detector), options)
        if detector != own.detector:
            note(
                f"The model's own faces were found by {own.detector}; "
                f"with {detector} its figures and threshold may differ"
            )
        return finder

    def main_faces(self, photos: Sequence[Photo]) -> list[Face | Skip]:
        results: dict[int, Face | Skip] = {}
        images: dict[int, np.ndarray] = {}
        for n, photo in enumerate(photos):
            try:
                if photo.skips_detection:
                    results[n] = self._as_it_is(photo)
                else:
                    images[n] = photo.pixels()
            except UnreadablePhoto as error:
                results[n] = Skip(error.reason)
            pixels = sum(image.size // 3 for image in images.values())
            if pixels > PIXELS_IN_MEMORY or n == len(photos) - 1:
                loaded = [(photos[n], image) for n, image in images.items()]
                for at, found in zip(images, self._detect(loaded), strict=True):
                    results[at] = self._main_face(photos[at], images[at], found)
                images, loaded = {}, []
        return [results[n] for n in range(len(photos))]

    def all_faces(self, photo: Photo) -> list[Face]:
        """The main face comes first."""
        image = photo.pixels()
        (found,) = self._detect([(photo, image)])
        return [self._face(photo, image, face, len(found)) for face in found]

    def search(self) -> Search:
        with _STARTING:
            return _searches(self.preparation.detector, self.detector_file)

    def points_of(
        self, image: np.ndarray, found: Detection, is_given: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The five points that give the pose, the 68 landmarks, and the landmarker's own five."""
        name = self.preparation.landmarks
        if DETECTORS[self.preparation.detector].is_coarse and not is_given:
            landmarks, five = LANDMARKERS["mesh"].locate(image, found, self.landmarker_file)
            if name == "mesh":
                return five, landmarks, five
            found = replace(found, points=five)
        return found.points, *LANDMARKERS[name].locate(image, found, self.landmarker_file)

    def _detect(self, loaded: Sequence[tuple[Photo, np.ndarray]]) -> Iterator[list[Detection]]:
        windows = [_window(image, photo.box) for photo, image in loaded if not photo.points]
        searched = [window for window, _ in windows if window.size]
        detected = iter(self.search().detect(searched, self.thorough) if searched else [])
        found = iter(
            [[f.moved(corner) for f in next(detected)] if w.size else [] for w, corner in windows]
        )
        for photo, _ in loaded:
            if photo.points:
                points = np.reshape(photo.points, (5, 2))
                outline = fitted_landmarks(points)
                yield [Detection(np.array([outline.min(axis=0), outline.max(axis=0)]), points)]
            elif photo.box:
                x, y, width, height = photo.box
                given = np.array([[x, y], [x + width, y + height]])
                yield [face for face in next(found) if face.is_centred_in(given)][:1]
            else:
                yield next(found)

    def _main_face(self, photo: Photo, image: np.ndarray, found: list[Detection]) -> Face | Skip:
        if found and np.ptp(found[0].points, axis=0).all():
            return self._face(photo, image, found[0], len(found))
        if _is_aligned(photo, image):
            mean_shape = FRONTAL_POINTS, fitted_landmarks(FRONTAL_POINTS), FRONTAL_POINTS
            return replace(self._cut(photo, image, *mean_shape), pose=None)
        if photo.box:
            x, y, width, height = photo.box
            if min(width, height) <= 0 or not _window(image, photo.box)[0].size:
                return Skip("its box is empty or outside the photo")
            share = CROP_TO_BOX * max(width, height) / min(image.shape[:2])
            return central_face(image, share, self.preparation, (x + width / 2, y + height / 2))
        if share := 1.0 if photo.is_crop else self.central_crop or 0:
            return central_face(image, share, self.preparation)
        return Skip(NO_FACE)

    def _face(self, photo: Photo, image: np.ndarray, found: Detection, count: int) -> Face:
        points, landmarks, own = self.points_of(image, found, is_given=bool(photo.points))
        left, top, right, bottom = np.clip(found.box, 0, image.shape[1::-1]).ravel().tolist()
        upright = move_points(
            points, similarity(np.radians(found.turn), 1, np.zeros(2), np.zeros(2))
        )
        return replace(
            self._cut(photo, image, points, landmarks, own),
            pose=estimate_pose(upright),
            box=(left, top, right - left, bottom - top),
            faces_in_photo=count,
            turn=found.turn,
        )

    def _cut(
        self,
        photo: Photo,
        image: np.ndarray,
        points: np.ndarray,
        landmarks: np.ndarray,
        own: np.ndarray,
    ) -> Face:
        if _is_aligned(photo, image) and self.preparation.align == "arcface":
            return unwarped_face(image, points, landmarks)
        return aligned_face(image, points, landmarks, self.preparation, own)

    def _as_it_is(self, photo: Photo) -> Face:
        """With a mean face's points, and every pixel kept."""
        image, size = photo.pixels(), self.preparation.size
        if image.shape[:2] != (size, size):
            found = f"{image.shape[1]}×{image.shape[0]}"
            raise UnreadablePhoto(
                photo.file, f"is {found}; this model's aligned crops are {size}×{size}"
            )
        return replace(central_face(image, 1, self.preparation), jpeg=encode_crop(image, ".png"))


def _is_aligned(photo: Photo, image: np.ndarray) -> bool:
    return photo.is_crop and image.shape[:2] == (CROP_SIZES["arcface"],) * 2


def _window(image: np.ndarray, box: tuple[float, ...] | None) -> tuple[np.ndarray, np.ndarray]:
    """The part of the photo to search, and its top-left corner."""
    if box is None:
        return image, np.zeros(2)
    centre, reach = np.add(box[:2], np.divide(box[2:], 2)), WINDOW_TO_BOX * max(box[2:]) / 2
    (left, top), (right, bottom) = np.maximum([centre - reach, centre + reach], 0).astype(int)
    return image[top:bottom, left:right], np.array([left, top])


_searches, _STARTING = cache(Search), threading.Lock()
