"""From photos to embeddings, with faces prepared exactly as the model's training set was."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from data_tools.environment import muted_stderr
from data_tools.errors import InputError, first_of
from data_tools.faces import Face, Preparation
from data_tools.pipeline import Skip, find_faces
from data_tools.progress import progress
from data_tools.sources import Photo, list_given
from prn_keras.evaluation.embeddings_file import check_rows, write_embeddings
from prn_keras.runs import find_saved_model

BATCH_SIZE = 32
FEATURES = ("embedding", "relational")


@dataclass(frozen=True)
class Embedder:
    """A function from faces to rows, and the preparation that it expects."""

    embed_faces: Callable[[Sequence[Face]], np.ndarray]
    preparation: Preparation
    origin: Path


@dataclass
class Embedded:
    """A row of `embeddings` for each of `paths`.

    `yaw` is each one's in degrees, or NaN where no face was found and a central crop stands in.
    `skipped` maps the other photos to their reasons.
    """

    paths: list[str] = field(default_factory=list)
    embeddings: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    skipped: dict[str, str] = field(default_factory=dict)
    yaw: list[float] = field(default_factory=list)

    @property
    def missing_faces(self) -> list[str]:
        return [path for path, yaw in zip(self.paths, self.yaw, strict=True) if np.isnan(yaw)]


def embed(
    model: str | PathLike[str],
    photos: str | PathLike[str] | Iterable[str | PathLike[str]],
    out: str | PathLike[str] | None = None,
    *,
    feature: str = "embedding",
    central_crop: float | None = None,
    mesh_model: str | PathLike[str] | None = None,
) -> Embedded:
    """Embed photos, and folders of photos, with a run or a SavedModel.

    Args:
        out: The embeddings file (.npz) to write. An old one is replaced only once all went well.
        feature: "relational" gives the PRN's output alone, for models B and C.
        central_crop: Where no face is found, embed a central crop of this share of the photo's
            shorter side. By default such a photo is skipped.
    """
    if out is not None and (Path(out).suffix.lower() != ".npz" or Path(out).is_dir()):
        raise InputError(f"{out}: the output must be a file whose name ends in .npz")
    if central_crop is not None and not 0 < central_crop <= 1:
        raise InputError(f"the central crop is {central_crop}; it must be over 0 and at most 1")
    listed = list_given([photos] if isinstance(photos, str | PathLike) else photos)
    result = embed_photos(load_embedder(Path(model), feature), listed, central_crop, mesh_model)
    if not result.paths:
        reasons = [f"{path}: {reason}" for path, reason in result.skipped.items()]
        raise InputError(f"nothing to embed: {first_of(reasons)}")
    if out is not None:
        write_embeddings(Path(out), result.paths, result.embeddings)
    return result


def load_embedder(model: Path, feature: str = "embedding") -> Embedder:
    folder, description = find_saved_model(model)
    if feature not in FEATURES:
        raise InputError(f"no feature {feature!r}; choose {' or '.join(FEATURES)}")
    if feature == "relational" and description["model"] == "A":
        raise InputError(f"{model}: is a model A, which has no relations")
    with muted_stderr():
        from prn_keras.saved_model import SavedModel
    return Embedder(SavedModel(folder, feature).embed_faces, description["preparation"], model)


def embed_photos(
    embedder: Embedder,
    photos: Sequence[Photo],
    central_crop: float | None,
    mesh_model: str | PathLike[str] | None = None,
) -> Embedded:
    found = find_faces(
        photos,
        embedder.preparation,
        mesh_model=Path(mesh_model) if mesh_model else None,
        central_crop=central_crop,
    )
    result, waiting, blocks = Embedded(), [], []
    for photo, face in progress(found, len(photos), "Embedding", "photo"):
        if isinstance(face, Skip):
            result.skipped[photo.name] = face.reason
            continue
        result.paths.append(photo.name)
        result.yaw.append(face.pose.yaw if face.pose else np.nan)
        waiting.append(face)
        if len(waiting) == BATCH_SIZE:
            blocks.append(embedder.embed_faces(waiting))
            waiting = []
    if waiting:
        blocks.append(embedder.embed_faces(waiting))
    if blocks:
        result.embeddings = np.concatenate(blocks)
        check_rows(result.embeddings, result.paths, embedder.origin)
    return result
