"""Embedding faces that are already aligned, and scoring every pair of them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from comparison.resampling import Figure, Pairs, error_rates
from data_tools import Face
from prn_keras.inference.distances import distance_matrix
from prn_keras.inference.embedder import Embedder


def embed(
    run: Path, faces: Sequence[Face], feature: str = "embedding", mirror: bool = True
) -> np.ndarray:
    return Embedder.load(run, feature, mirror).embed_faces(faces)


def score_all_pairs(
    name: str, rows: np.ndarray, labels: np.ndarray, keep: np.ndarray | None = None
) -> dict[str, Figure]:
    """Keyed `NAME/eer` and `NAME/tar`. `keep` (faces, faces) says which pairs count."""
    i, j = np.nonzero(np.triu(np.ones((len(rows),) * 2, bool) if keep is None else keep, 1))
    pairs = Pairs(labels[i], labels[j], int(labels.max()) + 1)
    rates = error_rates(distance_matrix(rows, rows)[i, j], pairs)
    return {f"{name}/{rate}": figure for rate, figure in rates.items()}
