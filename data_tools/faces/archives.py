"""Whether one of InsightFace's files holds aligned crops, as is usual, or mere thumbnails."""

from collections.abc import Iterable
from dataclasses import replace

from data_tools.faces.face import Face
from data_tools.faces.finder import Finder
from data_tools.faces.workers import find_faces
from data_tools.photos.photo import Photo

SAMPLE_SIZE = 32
ALIGNED_SHARE = 2 / 3


def finder_for_archive(finder: Finder, sample: list[Photo], workers: int | None = None) -> Finder:
    """It `trusts_crops` if most of the sample's faces lie on ArcFace's template.

    A detector misplaces the points of some aligned profiles, which aligning them again would spoil.
    So in such a file, a crop gets the benefit of the doubt.
    """
    if finder.preparation.align != "arcface" or not sample[0].is_crop:
        return finder
    found = [face for _, face in find_faces(sample, finder, workers)]
    aligned = [face.came_aligned for face in found if isinstance(face, Face) and face.pose]
    return replace(finder, trusts_crops=sum(aligned) >= ALIGNED_SHARE * len(aligned))


class EvenSample:
    """Up to twice `SAMPLE_SIZE` photos, spread evenly over however many are added."""

    def __init__(self, photos: Iterable[Photo] = ()) -> None:
        self.photos: list[Photo] = []
        self._added = 0
        self._step = 1
        for photo in photos:
            self.add(photo)

    def add(self, photo: Photo) -> None:
        if self._added % self._step == 0:
            self.photos.append(photo)
        self._added += 1
        if len(self.photos) > 2 * SAMPLE_SIZE:
            self.photos = self.photos[::2]
            self._step *= 2
