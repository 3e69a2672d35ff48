"""From photos to their aligned faces, using what the source says about each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from data_tools.faces.alignment import CROP_SIZES, FRONTAL_POINTS
from data_tools.faces.decoding import UnreadablePhoto
from data_tools.faces.detectors import DETECTORS
from data_tools.faces.face import Face, aligned_face, central_face, unwarped_face
from data_tools.faces.geometry import Detection
from data_tools.faces.landmarkers import LANDMARKERS
from data_tools.faces.landmarkers.fitted import fitted_landmarks
from data_tools.faces.photo import Photo
from data_tools.faces.preparation import Preparation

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
    central_crop: float | None = None
    thorough: bool = False

    @classmethod
    def of(cls, preparation: Preparation, mesh_model: str | PathLike[str] | None = None) -> Self:
        """Fetches the model that the landmarker needs, or takes it from the file given."""
        given = Path(mesh_model) if mesh_model else None
        return cls(preparation, LANDMARKERS[preparation.landmarks].model_file(given))

    def main_faces(self, photos: Sequence[Photo]) -> list[Face | Skip]:
        results: dict[int, Face | Skip] = {}
        images: dict[int, np.ndarray] = {}
        for n, photo in enumerate(photos):
            try:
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

    def _detect(self, loaded: Sequence[tuple[Photo, np.ndarray]]) -> Iterator[list[Detection]]:
        windows = [_window(image, photo.box) for photo, image in loaded if not photo.points]
        searched = [window for window, _ in windows if window.size]
        detected = iter(
            _detector(self.preparation.detector).detect(searched, self.thorough) if searched else []
        )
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
            mean_shape = FRONTAL_POINTS, fitted_landmarks(FRONTAL_POINTS)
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
        located = LANDMARKERS[self.preparation.landmarks].locate(image, found, self.landmarker_file)
        left, top, right, bottom = found.box.ravel().tolist()
        face = self._cut(photo, image, found.points, *located)
        return replace(face, box=(left, top, right - left, bottom - top), faces_in_photo=count)

    def _cut(
        self,
        photo: Photo,
        image: np.ndarray,
        points: np.ndarray,
        landmarks: np.ndarray,
        own: np.ndarray | None = None,
    ) -> Face:
        if _is_aligned(photo, image) and self.preparation.align == "arcface":
            return unwarped_face(image, points, landmarks)
        return aligned_face(image, points, landmarks, self.preparation, own)


def _is_aligned(photo: Photo, image: np.ndarray) -> bool:
    return photo.is_crop and image.shape[:2] == (CROP_SIZES["arcface"],) * 2


def _window(image: np.ndarray, box: tuple[float, ...] | None) -> tuple[np.ndarray, np.ndarray]:
    """The part of the photo to search, and its top-left corner."""
    if box is None:
        return image, np.zeros(2)
    centre, reach = np.add(box[:2], np.divide(box[2:], 2)), WINDOW_TO_BOX * max(box[2:]) / 2
    (left, top), (right, bottom) = np.maximum([centre - reach, centre + reach], 0).astype(int)
    return image[top:bottom, left:right], np.array([left, top])


@cache
def _detector(name: str) -> Any:
    return resolve_name(DETECTORS[name])()
