"""`embed`: the embeddings of many photos, with a list of those that gave none."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.sources.folder import list_given
from data_tools.writing import check_output_file
from prn_keras.inference.embedder import Embedder
from prn_keras.inference.embeddings_file import write_embeddings
from prn_keras.inference.results import Embedded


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
    if out is not None:
        check_output_file(Path(out), "the output", ".npz")
    if central_crop is not None and (all_faces or not 0 < central_crop <= 1):
        raise InputError(
            f"the central crop is {central_crop}; it must be over 0 and at most 1, "
            "and is not for all faces"
        )
    listed = list_given(photos)
    embedder = Embedder.load(Path(model), feature, mesh_model=mesh_model)
    if all_faces:
        result = embedder.every_face(listed)
    else:
        result = embedder.main_faces(listed, central_crop=central_crop)
    if not result.paths:
        reasons = [f"{path}: {reason}" for path, reason in result.skipped.items()]
        raise InputError(f"nothing to embed: {first_of(reasons)}")
    if out is not None:
        boxes = {"boxes": np.array(result.boxes)} if all_faces else {}
        write_embeddings(Path(out), result.paths, result.embeddings, **boxes)
    return result
