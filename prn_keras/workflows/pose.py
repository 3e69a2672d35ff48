"""`prn pose`: the pose of the main face in each photo."""

from collections.abc import Iterable
from os import PathLike
from typing import Unpack

from data_tools.errors import InputError, first_of
from data_tools.faces.face import Face
from data_tools.faces.finder import Finder
from data_tools.faces.options import FindingKeywords, FindingOptions
from data_tools.faces.pose import Pose
from data_tools.faces.preparation import Preparation
from data_tools.faces.workers import find_faces
from data_tools.progress import note, progress
from data_tools.sources.given import list_given
from prn_keras.inference.results import turn_note


def photo_poses(
    given: Iterable[str | PathLike[str]], **finding: Unpack[FindingKeywords]
) -> tuple[dict[str, Pose], dict[str, str]]:
    """The poses by path, and the reasons for the photos that gave none."""
    photos, poses, skipped = list_given(given), {}, {}
    options = FindingOptions(**finding)
    finder = Finder.of(Preparation(detector=options.detector or "mtcnn"), options)
    found = find_faces(photos, finder)
    for photo, face in progress(found, len(photos), "Detecting", "photo"):
        if not isinstance(face, Face):
            skipped[photo.name] = face.reason
        elif face.pose is not None:
            poses[photo.name] = face.pose
            note(*[turn_note(photo.name, face.turn)] * bool(face.turn))
    if not poses:
        raise InputError(first_of([f"{path}: {reason}" for path, reason in skipped.items()]))
    return poses, skipped
