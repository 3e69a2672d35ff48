"""From photos to embeddings, with faces prepared exactly as the model's training set was."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from data_tools.environment import muted_stderr
from data_tools.errors import InputError
from data_tools.faces import Face, Preparation
from data_tools.finding import Skip
from data_tools.photos import Photo
from data_tools.pipeline import find_faces
from data_tools.progress import progress
from prn_keras.evaluation.embeddings_file import check_rows
from prn_keras.runs import find_saved_model

BATCH_SIZE = 32
FEATURES = ("embedding", "relational")


@dataclass(frozen=True)
class Embedder:
    """A function from faces to rows of `size` numbers, and the preparation that it expects."""

    embed_faces: Callable[[Sequence[Face]], np.ndarray]
    size: int
    preparation: Preparation
    origin: Path
    mesh_model: Path | None = None


def load_embedder(
    model: Path,
    feature: str = "embedding",
    mesh_model: str | PathLike[str] | None = None,
    mirror: bool = False,
) -> Embedder:
    folder, description = find_saved_model(model)
    if feature not in FEATURES:
        raise InputError(f"no feature {feature!r}; choose {' or '.join(FEATURES)}")
    if feature == "relational" and description["model"] == "A":
        raise InputError(f"{model}: is a model A, which has no relations")
    with muted_stderr():
        from prn_keras.saved_model import SavedModel
    saved, mesh = SavedModel(folder, feature, mirror), Path(mesh_model) if mesh_model else None
    return Embedder(saved.embed_faces, saved.size, description["preparation"], model, mesh)


def embed_in_batches(
    embedder: Embedder,
    photos: Sequence[Photo],
    skipped: dict[str, str],
    *,
    central_crop: float | None = None,
    thorough: bool = False,
) -> Iterator[list[tuple[Photo, Face, np.ndarray]]]:
    """Photos with their main faces and embeddings. The others' reasons go into `skipped`."""
    found = find_faces(
        photos,
        embedder.preparation,
        mesh_model=embedder.mesh_model,
        central_crop=central_crop,
        thorough=thorough,
    )

    def with_faces() -> Iterator[tuple[Photo, Face]]:
        shown = (
            progress(found, len(photos), "Embedding", "photo")
            if len(photos) > BATCH_SIZE
            else found
        )
        for photo, face in shown:
            if isinstance(face, Skip):
                skipped[photo.name] = face.reason
            else:
                yield photo, face

    waiting = with_faces()
    while batch := list(islice(waiting, BATCH_SIZE)):
        rows = embedder.embed_faces([face for _, face in batch])
        check_rows(rows, [photo.name for photo, _ in batch], embedder.origin)
        yield [(photo, face, row) for (photo, face), row in zip(batch, rows, strict=True)]
