"""The study's faces. Rows that are compared see the same crops."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

import data_tools
from comparison import sets
from data_tools import Face, Preparation, PreparedSet
from data_tools.faces.decoding import encode_crop
from data_tools.faces.finder import Finder
from data_tools.faces.geometry import move_points
from data_tools.prepared.store import DATABASE
from data_tools.protocols.benchmarks import faces_of
from data_tools.protocols.kinds import Protocol

AS_PREPARED = {"fitted": Preparation("paper"), "arcface": Preparation("arcface")}


@dataclass
class Faces:
    """The paper's crops with "fitted" or "mesh" landmarks, or the training faces' "mean" shape.

    The fourth `kind` is "arcface": the 112×112 crops that the margins were published on.
    """

    photos: Path
    work: Path
    mesh_model: Path | None
    _found: dict[tuple[int, Preparation], list[Face]] = field(default_factory=dict)

    def training_set(self, kind: str) -> Path:
        folder = self.work / f"train-{kind}"
        if kind in AS_PREPARED:
            data_tools.prepare(self.photos, folder, align=AS_PREPARED[kind].align)
        elif not (folder / DATABASE).exists():
            fitted = self.training_set("fitted")
            ids, faces = read_set(fitted)
            if kind == "mesh":
                by_mesh = self.work / "aligned-by-mesh"
                data_tools.prepare(
                    self.photos, by_mesh, landmarks="mesh", mesh_model=self.mesh_model
                )
                points = _in_crops_of(faces, read_set(by_mesh)[1])
            else:
                points = [self._mean_shape] * len(faces)
            sets.with_landmarks(fitted, dict(zip(ids, points, strict=True)), folder)
        return folder

    def test_faces(self, protocol: Protocol, kind: str) -> list[Face]:
        if kind in AS_PREPARED:
            return self._find(protocol, AS_PREPARED[kind])
        faces = self.test_faces(protocol, "fitted")
        if kind == "mesh":
            points = _in_crops_of(faces, self._find(protocol, Preparation("paper", "mesh")))
        else:
            points = [self._mean_shape] * len(faces)
        return [replace(face, landmarks=p) for face, p in zip(faces, points, strict=True)]

    @cached_property
    def _mean_shape(self) -> np.ndarray:
        _, faces = read_set(self.training_set("fitted"))
        return np.mean([face.landmarks for face in faces], axis=0)

    def _find(self, protocol: Protocol, preparation: Preparation) -> list[Face]:
        if (key := (id(protocol), preparation)) not in self._found:
            self._found[key] = faces_of(protocol, Finder.of(preparation, self.mesh_model))
        return self._found[key]


def read_set(folder: Path) -> tuple[list[int], list[Face]]:
    with PreparedSet(folder) as prepared:
        ids = prepared.index().ids.tolist()
        return ids, prepared.faces(ids)


def shrunk(face: Face, scale: float) -> Face:
    image = face.image
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return replace(face, jpeg=encode_crop(cv2.resize(small, image.shape[1::-1])))


def _in_crops_of(faces: Sequence[Face], others: Sequence[Face]) -> list[np.ndarray]:
    """The landmarks of other crops of the same detections, moved by the five points they share."""
    points = []
    for face, other in zip(faces, others, strict=True):
        transform, _ = cv2.estimateAffinePartial2D(other.five_points, face.five_points)
        points.append(move_points(other.landmarks, transform).astype(np.float32))
    return points
