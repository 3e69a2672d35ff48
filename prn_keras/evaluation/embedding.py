"""`embed`: the embeddings of many photos, with a list of those that gave none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.finding import NO_FACE
from data_tools.images import UnreadablePhoto
from data_tools.photos import Photo
from data_tools.pipeline import finder_for
from data_tools.progress import progress
from data_tools.sources import list_given
from prn_keras.evaluation.embedder import Embedder, embed_in_batches, load_embedder
from prn_keras.evaluation.embeddings_file import write_embeddings


@dataclass
class Embedded:
    """For each of `paths`: a row of `embeddings`, and its face's box (x, y, width, height).

    `skipped` maps the other photos to their reasons. `several_faces` maps those that show more than
    one face to how many. Where a central crop stands in for a face, the box is None.
    """

    paths: list[str] = field(default_factory=list)
    embeddings: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    boxes: list[tuple[float, ...] | None] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    several_faces: dict[str, int] = field(default_factory=dict)

    @property
    def missing_faces(self) -> list[str]:
        return [path for path, box in zip(self.paths, self.boxes, strict=True) if box is None]

    def choices(self) -> dict[str, str]:
        """For each photo with several faces, a sentence on which was taken."""
        return {
            path: choice_note(path, self.several_faces[path], box)
            for path, box in zip(self.paths, self.boxes, strict=True)
            if path in self.several_faces and box
        }

    def notes(self) -> list[str]:
        """What a user should be told."""
        skips = [f"Skipped {path}: {reason}" for path, reason in self.skipped.items()]
        return [*skips, *self.choices().values()]


def choice_note(path: str, faces: int, box: Sequence[float]) -> str:
    x, y, width, height = map(round, box)
    return f"{path}: {faces} faces; took the large central one, {width}×{height} at x={x}, y={y}"


def embed(
    model: str | PathLike[str],
    photos: str | PathLike[str] | Iterable[str | PathLike[str]],
    out: str | PathLike[str] | None = None,
    *,
    feature: str = "embedding",
    central_crop: float | None = None,
    all_faces: bool = False,
    mesh_model: str | PathLike[str] | None = None,
) -> Embedded:
    """Embed photos, and folders of photos, with a run or a SavedModel.

    Args:
        out: The embeddings file (.npz) to write. An old one is replaced only once all went well.
        feature: "relational" gives the PRN's output alone, for models B and C.
        central_crop: Where no face is found, embed a central crop of this share of the photo's
            shorter side. By default such a photo is skipped.
        all_faces: Embed every face, as `photo#1`, `photo#2` and so on. The file gains `boxes`.
    """
    if out is not None and (Path(out).suffix.lower() != ".npz" or Path(out).is_dir()):
        raise InputError(f"{out}: the output must be a file whose name ends in .npz")
    if central_crop is not None and (all_faces or not 0 < central_crop <= 1):
        raise InputError(
            f"the central crop is {central_crop}; it must be over 0 and at most 1, "
            "and is not for all faces"
        )
    listed = list_given(photos)
    embedder = load_embedder(Path(model), feature, mesh_model)
    result = (
        embed_every_face(embedder, listed)
        if all_faces
        else embed_photos(embedder, listed, central_crop)
    )
    if not result.paths:
        reasons = [f"{path}: {reason}" for path, reason in result.skipped.items()]
        raise InputError(f"nothing to embed: {first_of(reasons)}")
    if out is not None:
        boxes = {"boxes": np.array(result.boxes)} if all_faces else {}
        write_embeddings(Path(out), result.paths, result.embeddings, **boxes)
    return result


def embed_photos(
    embedder: Embedder,
    photos: Sequence[Photo],
    central_crop: float | None = None,
    thorough: bool = False,
) -> Embedded:
    """Each photo's main face."""
    result, rows = Embedded(), np.empty((len(photos), embedder.size), np.float32)
    for batch in embed_in_batches(
        embedder, photos, result.skipped, central_crop=central_crop, thorough=thorough
    ):
        for photo, face, row in batch:
            rows[len(result.paths)] = row
            result.paths.append(photo.name)
            result.boxes.append(face.box)
            if face.faces_in_photo > 1:
                result.several_faces[photo.name] = face.faces_in_photo
    result.embeddings = rows[: len(result.paths)]
    return result


def embed_every_face(embedder: Embedder, photos: Sequence[Photo]) -> Embedded:
    finder = finder_for(embedder.preparation, embedder.mesh_model, thorough=True)
    result, blocks = Embedded(), [np.empty((0, embedder.size), np.float32)]
    for photo in progress(photos, len(photos), "Embedding", "photo") if len(photos) > 1 else photos:
        try:
            faces, reason = finder.all_faces(photo), NO_FACE
        except UnreadablePhoto as error:
            faces, reason = [], error.reason
        if faces:
            blocks.append(embedder.embed_faces(faces))
            result.paths += [f"{photo.name}#{n + 1}" for n in range(len(faces))]
            result.boxes += [face.box for face in faces]
        else:
            result.skipped[photo.name] = reason
    result.embeddings = np.concatenate(blocks)
    return result
