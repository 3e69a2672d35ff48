"""One side of a verification: a photo, a folder or a video, as one person's template."""

from dataclasses import dataclass, field

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.faces.face import Face
from data_tools.photos.decoding import UnreadablePhoto
from data_tools.photos.photo import Photo
from data_tools.sources.given import PhotoLike, list_given, one_photo
from data_tools.sources.video import is_video
from prn_keras.embedding.embedder import Embedder
from prn_keras.embedding.results import Embedded, a_few
from prn_keras.embedding.videos import each_tracked, main_track_note, track_faces
from prn_keras.scores.calibration import Calibration
from prn_keras.scores.templates import (
    CLEAR_MAJORITY,
    Template,
    main_person,
    weight_of,
    weighted_mean,
)


@dataclass(frozen=True)
class Side:
    """`template` is of its main person. It `is_mixed` if they are not clearly the main one."""

    name: str
    template: Template
    notes: list[str] = field(default_factory=list)
    is_mixed: bool = False


def several_people(sides: list[Side]) -> str | None:
    """The reason not to judge, if a side is not clearly one person's."""
    for side in sides:
        if side.is_mixed:
            return f"{side.name} seems to show several people (`prn identify` answers for each)"
    return None


@dataclass(frozen=True)
class SideReader:
    """Faces in a folder are one person's if they match at `threshold`."""

    embedder: Embedder
    calibration: Calibration | None
    threshold: float
    aligned: bool

    def read(self, first: PhotoLike, second: PhotoLike) -> list[Side]:
        given = [one_photo(first, 0, self.aligned), one_photo(second, 1, self.aligned)]
        sides, failures = [], []
        for each in given:
            try:
                sides.append(self._side(each))
            except UnreadablePhoto as error:
                failures.append(f"{each.name}: {error.reason}")
        if failures:
            raise InputError(first_of(failures))
        return sides

    def _side(self, given: Photo) -> Side:
        if given.content is None and given.file.is_dir():
            return self._folder(given)
        if is_video(given):
            tracked = track_faces(given, self.embedder, self.calibration)
            notes = tracked.notes + main_track_note(given.name, tracked)
            is_mixed = tracked.main_share < CLEAR_MAJORITY
            return Side(given.name, tracked.templates[0], notes, is_mixed)
        faces: list[Face] = []
        found = self.embedder.main_faces([given], visit=faces.append, thorough=True)
        if not faces:
            raise UnreadablePhoto(given.file, found.skipped[given.name])
        return Side(given.name, Template(found.embeddings[0], face=faces[0]), found.notes())

    def _folder(self, folder: Photo) -> Side:
        """A video counts as much as a photo, however long it is."""
        found, members = self._members(folder)
        if not members:
            raise UnreadablePhoto(folder.file, f"holds no face; {found.notes()[0]}")
        poor = self.calibration.poor if self.calibration else None
        rows = np.array([member.row for member in members])
        agreements = np.array([member.agreement for member in members])
        weights = np.array([weight_of(member.row, member.face, poor) for member in members])
        kept = main_person(rows, weights, self.threshold)

        # A track's own mean is its row times its agreement.
        scaled = (weights * agreements)[kept]
        mean = weighted_mean(rows[kept], scaled) * scaled.sum() / weights[kept].sum()
        best = members[int(np.argmax(weights * kept))]
        others = [
            f"Left out {found.paths[n]}: it does not match the folder's main person"
            for n in np.flatnonzero(~kept)
        ]
        return Side(
            folder.name,
            Template.of_mean(mean, best.face),
            found.notes() + a_few(others, "were left out"),
            is_mixed=weights[kept].sum() < CLEAR_MAJORITY * weights.sum(),
        )

    def _members(self, folder: Photo) -> tuple[Embedded, list[Template]]:
        """Each photo's main face, and each video's main track."""
        listed = [
            each._replace(name=f"{folder.name}/{each.name}")
            for each in list_given(folder.file, self.aligned, videos=True)
        ]
        faces: list[Face] = []
        photos = [each for each in listed if not is_video(each)]
        found = self.embedder.main_faces(photos, visit=faces.append)
        members = [
            Template(row, face=face) for row, face in zip(found.embeddings, faces, strict=True)
        ]
        videos = list(filter(is_video, listed))
        for video, tracked in each_tracked(videos, self.embedder, self.calibration, found.skipped):
            members.append(tracked.templates[0])
            found.paths.append(video.name)
            found.boxes.append(None)
            found.video_notes += tracked.notes + main_track_note(video.name, tracked)
        return found, members
