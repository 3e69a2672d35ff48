"""Running a protocol: get an embedding for each face that it names, then score them."""

from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.protocols.benchmarks import check_benchmark, on_disk, read_protocol
from data_tools.protocols.kinds import ListedPairs, Protocol, TemplateProtocol
from prn_keras import runs
from prn_keras.evaluation.embedder import Embedder, embed_in_batches, load_embedder
from prn_keras.evaluation.embedding_store import EmbeddingStore, face_key
from prn_keras.evaluation.embeddings_file import EmbeddingsFile
from prn_keras.evaluation.janus import score_templates
from prn_keras.evaluation.outputs import check_out_folder, keep_in_run, write_outputs
from prn_keras.evaluation.scored import Scored
from prn_keras.evaluation.verification import score_by_pose, score_pairs


def evaluate(
    benchmark: str,
    data: str | PathLike[str],
    *,
    model: str | PathLike[str] | None = None,
    embeddings: str | PathLike[str] | None = None,
    feature: str = "embedding",
    mirror: bool = False,
    mesh_model: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
) -> dict[str, Any]:
    """Score a `model` (a run or a SavedModel) or an `embeddings` file on a benchmark.

    Args:
        benchmark: "folder", "lfw", "cfp", "cplfw", "calfw", "bin", "ytf", "ijba", "ijbb" or "ijbc".
        feature: "relational" scores the PRN's output alone.
        mirror: Average each face's embedding with its mirror image's.
        out: A folder for the figures, every score, and the plots.

    Returns what `prn evaluate --json` prints.
    """
    check_benchmark(benchmark)
    data = Path(data)
    if out is not None:
        check_out_folder(Path(out))
    if model is not None and embeddings is None:
        protocol = read_protocol(benchmark, data)
        scored = _score_model(protocol, data, Path(model), feature, mirror, mesh_model)
    elif embeddings is not None and model is None and feature == "embedding" and not mirror:
        file = EmbeddingsFile(Path(embeddings))
        protocol = read_protocol(benchmark, data, file.paths)
        scored = score(protocol, file.take([photo.name for photo in protocol.photos]))
        scored.figures["missing_faces"] = 0
    else:
        raise InputError(
            "give either a model or an embeddings file; feature and mirror go with a model"
        )

    if protocol.about.get("layout", "").startswith("IJB-"):  # one reader serves both
        benchmark = f"ijb{protocol.about['layout'][4].lower()}"
    described = {"benchmark": benchmark, "data": data.resolve().name, "feature": feature}
    scored.figures = described | {"mirror": mirror} | protocol.about | scored.figures
    if model is not None and (run := runs.run_of(Path(model))):
        keep_in_run(scored.figures, run)
    if out is not None:
        write_outputs(scored, Path(out))
    return scored.figures


def score(protocol: Protocol, rows: np.ndarray) -> Scored:
    if isinstance(protocol, TemplateProtocol):
        return score_templates(protocol, rows)
    return score_pairs(protocol, rows)


def _score_model(
    protocol: Protocol,
    data: Path,
    model: Path,
    feature: str,
    mirror: bool,
    mesh_model: str | PathLike[str] | None,
) -> Scored:
    folder, _ = runs.find_saved_model(model)
    protocol.photos[:] = on_disk(protocol.photos)
    embedder = load_embedder(model, feature, mesh_model, mirror)
    store = EmbeddingStore(folder, feature, mirror, protocol.central_crop, data.resolve())
    rows, yaw = _embed_once(protocol, embedder, store)

    scored = score(protocol, rows)
    scored.figures["missing_faces"] = int(np.isnan(yaw).sum())
    pooled = isinstance(protocol, TemplateProtocol) or (
        isinstance(protocol, ListedPairs) and protocol.videos
    )
    if not pooled:
        scored.figures["by_pose"] = score_by_pose(protocol, rows, yaw)
    if protocol.photos[0].is_crop:
        scored.figures["aligned_again"] = embedder.preparation.align != "arcface"
    store.remove()
    return scored


def _embed_once(
    protocol: Protocol, embedder: Embedder, store: EmbeddingStore
) -> tuple[np.ndarray, np.ndarray]:
    """A row and a yaw for each photo. No pair is dropped, so an unreadable photo is an error."""
    photos, places = protocol.photos, defaultdict(list)
    for n, photo in enumerate(photos):
        places[face_key(photo)].append(n)  # a .bin holds many of its images several times
    rows, yaw = np.empty((len(photos), embedder.size), np.float32), np.empty(len(photos))
    for key, row, angle in store.stored():
        at = places.pop(key, [])
        rows[at], yaw[at] = row, angle

    left, skipped = [photos[at[0]] for at in places.values()], dict[str, str]()
    key_of = dict(zip((photo.name for photo in left), places, strict=True))
    try:
        for batch in embed_in_batches(embedder, left, skipped, central_crop=protocol.central_crop):
            made = [(key_of[photo.name], row, face.yaw) for photo, face, row in batch]
            for key, row, angle in made:
                rows[places[key]], yaw[places[key]] = row, angle
            store.add(made)
    finally:
        store.save()
    if skipped:
        raise InputError(
            first_of([f"{p.place}: {skipped[p.name]}" for p in left if p.name in skipped])
        )
    return rows, yaw
