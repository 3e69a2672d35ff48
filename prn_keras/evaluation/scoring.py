"""Running a protocol: get an embedding for each photo that it names, then score its pairs."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.protocols.folder import read_folder
from data_tools.protocols.kinds import AllPairs, ListedPairs
from data_tools.protocols.lfw import read_lfw
from prn_keras.evaluation.embedding import Embedded, embed_photos, load_embedder
from prn_keras.evaluation.embeddings_file import read_embeddings
from prn_keras.evaluation.verification import PairFilter, score_pairs

Protocol = ListedPairs | AllPairs
BENCHMARKS: dict[str, Callable[[Path], Protocol]] = {"folder": read_folder, "lfw": read_lfw}
YAW_BANDS = ("0-30", "30-60", "60-90", "undetected")


def evaluate(
    benchmark: str,
    data: str | PathLike[str],
    *,
    model: str | PathLike[str] | None = None,
    embeddings: str | PathLike[str] | None = None,
    feature: str = "embedding",
    mesh_model: str | PathLike[str] | None = None,
) -> dict[str, Any]:
    """Score a `model` (a run or a SavedModel) or an `embeddings` file on "lfw" or "folder".

    `feature="relational"` scores the PRN's output alone. Returns what `prn evaluate --json` prints.
    """
    if benchmark not in BENCHMARKS:
        raise InputError(f"no benchmark {benchmark!r}; choose {' or '.join(BENCHMARKS)}")
    protocol = BENCHMARKS[benchmark](Path(data))
    if model is not None and embeddings is None:
        result = _embed_all(protocol, Path(model), feature, mesh_model)
        return score_pairs(protocol, result.embeddings)[0] | {
            "missing_faces": len(result.missing_faces),
            "by_pose": score_by_pose(protocol, result.embeddings, np.array(result.yaw)),
        }
    if embeddings is not None and model is None and feature == "embedding":
        rows = read_embeddings(Path(embeddings), [photo.name for photo in protocol.photos])
        return score_pairs(protocol, rows)[0] | {"missing_faces": 0}
    raise InputError("give either a model or an embeddings file; a feature goes with a model")


def score_by_pose(protocol: Protocol, rows: np.ndarray, yaw: np.ndarray) -> dict[str, Any]:
    """The figures for each band of a pair's larger |yaw|. An undetected face's yaw is NaN."""
    bands = np.where(np.isnan(yaw), 3, np.digitize(np.abs(yaw), [30, 60]))

    def in_band(band: int) -> PairFilter:
        return lambda i, j: np.maximum(bands[i], bands[j]) == band

    return {name: score_pairs(protocol, rows, in_band(n))[0] for n, name in enumerate(YAW_BANDS)}


def _embed_all(
    protocol: Protocol, model: Path, feature: str, mesh_model: str | PathLike[str] | None
) -> Embedded:
    """No pair is dropped, so a missing or unreadable photo is an error."""
    if absent := [photo.file for photo in protocol.photos if not photo.file.exists()]:
        raise InputError(f"a photo is missing: {first_of(absent)}")
    embedder = load_embedder(model, feature)
    result = embed_photos(embedder, protocol.photos, protocol.central_crop, mesh_model)
    if result.skipped:
        unreadable = [p for p in protocol.photos if p.name in result.skipped]
        raise InputError(first_of([f"{p.file}: {result.skipped[p.name]}" for p in unreadable]))
    return result
