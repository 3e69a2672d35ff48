"""Running a protocol: get an embedding for each photo that it names, then score its pairs."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.protocols.folder import read_folder
from data_tools.protocols.kinds import AllPairs, ListedPairs, Protocol
from data_tools.protocols.lfw import read_lfw
from prn_keras.evaluation.embedding import Embedded, embed_photos, load_embedder
from prn_keras.evaluation.embeddings_file import read_embeddings
from prn_keras.evaluation.metrics import Roc, distance_matrix, fold_accuracies, paired_distances

BENCHMARKS: dict[str, Callable[[Path], Protocol]] = {"folder": read_folder, "lfw": read_lfw}
FALSE_ACCEPT_RATES = ("0.1", "0.01", "0.001", "0.0001", "0.00001")
BLOCK = 2048  # photos a side, in each block of the distance matrix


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
        return score(protocol, result.embeddings, len(result.missing_faces))[0]
    if embeddings is not None and model is None and feature == "embedding":
        rows = read_embeddings(Path(embeddings), [photo.name for photo in protocol.photos])
        return score(protocol, rows, missing_faces=0)[0]
    raise InputError("give either a model or an embeddings file; a feature goes with a model")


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


def score(protocol: Protocol, rows: np.ndarray, missing_faces: int) -> tuple[dict[str, Any], Roc]:
    """The figures and the ROC curve, from a row for each of the protocol's photos."""
    figures: dict[str, Any] = {}
    if isinstance(protocol, ListedPairs):
        distances = paired_distances(*rows[protocol.pairs.T])
        accuracies = fold_accuracies(distances, protocol.same, protocol.folds)
        figures = {"accuracy": float(accuracies.mean()), "accuracy_std": float(accuracies.std())}
        roc = Roc.from_distances(distances[protocol.same], [distances[~protocol.same]])
    else:
        assert isinstance(protocol, AllPairs)
        genuine = np.concatenate(list(_all_pairs(rows, protocol.labels, same=True)))
        roc = Roc.from_distances(genuine, _all_pairs(rows, protocol.labels, same=False))
    return figures | {
        "auc": roc.auc,
        "eer": roc.eer,
        "tar_at_far": {rate: roc.tar_at_far(float(rate)) for rate in FALSE_ACCEPT_RATES},
        "pairs": roc.genuine + roc.impostors,
        "missing_faces": missing_faces,
    }, roc


def _all_pairs(rows: np.ndarray, labels: np.ndarray, same: bool) -> Iterator[np.ndarray]:
    """The distances of all same-person, or all different-person, pairs i < j, a block at a time."""
    blocks = np.split(np.arange(len(rows)), range(BLOCK, len(rows), BLOCK))
    for position, i in enumerate(blocks):
        for j in blocks[position:]:
            if same and labels[j[0]] > labels[i[-1]]:  # the labels ascend, so no more can match
                break
            wanted = (i[:, None] < j) & ((labels[i, None] == labels[j]) == same)
            yield distance_matrix(rows[i], rows[j])[wanted]
