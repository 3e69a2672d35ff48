"""The study's faces. Rows that are compared see the same crops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import data_tools
from comparison import records, sets
from comparison.design import Row
from data_tools import Face, Preparation, PreparedSet
from data_tools.faces.decoding import encode_crop
from data_tools.faces.finder import Finder
from data_tools.faces.geometry import move_points
from data_tools.faces.options import FindingOptions
from data_tools.prepared.augmentation import random_background
from data_tools.prepared.store import DATABASE
from data_tools.protocols.benchmarks import faces_of
from data_tools.protocols.kinds import Protocol

# The pretrained model's crops, and those that the study trains a backbone on.
CROPS = {True: Preparation("arcface", "mesh"), False: Preparation("paper", "fitted")}

MESHED = Preparation("paper", "mesh")


@dataclass
class Faces:
    """A row's crops, with their own landmarks, the mesh's, or the training faces' mean shape."""

    photos: Path
    work: Path
    mesh_model: Path | None

    def training_set(self, row: Row) -> Path:
        plain = self._prepared(CROPS[row.pretrained])
        if not row.landmarks:
            return plain
        if not ((folder := plain.with_name(f"{plain.name}-{row.landmarks}")) / DATABASE).exists():
            ids, faces = read_set(plain)
            sets.with_landmarks(
                plain,
                dict(
                    zip(
                        ids,
                        self._landmarks(row, faces, lambda: read_set(self._prepared(MESHED))[1]),
                        strict=True,
                    )
                ),
                folder,
            )
        return folder

    def test_faces(self, name: str, protocol: Protocol, row: Row) -> list[Face]:
        faces = self._found(name, protocol, CROPS[row.pretrained])
        if not row.landmarks:
            return faces
        points = self._landmarks(row, faces, partial(self._found, name, protocol, MESHED))
        return [replace(face, landmarks=p) for face, p in zip(faces, points, strict=True)]

    def _landmarks(
        self, row: Row, faces: Sequence[Face], meshed: Callable[[], list[Face]]
    ) -> list[np.ndarray]:
        if row.landmarks == "mesh":
            return _in_crops_of(faces, meshed())
        _, trained_on = read_set(self.training_set(replace(row, landmarks="")))
        return [np.mean([face.landmarks for face in trained_on], axis=0)] * len(faces)

    def _prepared(self, how: Preparation) -> Path:
        folder, mesh = (
            self.work / f"train-{how.align}-{how.landmarks}",
            self.mesh_model if how.landmarks == "mesh" else None,
        )
        data_tools.prepare(
            self.photos, folder, align=how.align, landmarks=how.landmarks, mesh_model=mesh
        )
        return folder

    def _found(self, name: str, protocol: Protocol, how: Preparation) -> list[Face]:
        """Kept on disk, with the stand-ins for undetected faces that a prepared set leaves out."""
        scored_on = records.digest(photo.name for photo in protocol.photos)
        folder = self.work / f"{name}-{scored_on}-{how.align}-{how.landmarks}"
        if not (folder / DATABASE).exists():
            sets.of_faces(
                faces_of(protocol, Finder.of(how, FindingOptions(mesh_model=self.mesh_model))),
                how,
                folder,
            )
        return read_set(folder)[1]


def read_set(folder: Path) -> tuple[list[int], list[Face]]:
    with PreparedSet(folder) as prepared:
        ids = prepared.index().ids.tolist()
        return ids, prepared.faces(ids)


def shrunk(face: Face, scale: float) -> Face:
    image = face.image
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return replace(face, jpeg=encode_crop(cv2.resize(small, image.shape[1::-1])))


def cluttered(face: Face, rng: np.random.Generator) -> Face:
    """A tight crop's stand-in for a whole photo, in which something surrounds the face."""
    return replace(face, jpeg=encode_crop(random_background(face.image, rng)))


def _in_crops_of(faces: Sequence[Face], others: Sequence[Face]) -> list[np.ndarray]:
    """The landmarks of other crops of the same detections, moved by the five points they share."""
    points = []
    for face, other in zip(faces, others, strict=True):
        transform, _ = cv2.estimateAffinePartial2D(other.five_points, face.five_points)
        points.append(move_points(other.landmarks, transform).astype(np.float32))
    return points
