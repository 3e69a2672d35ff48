"""Embedding faces that are already aligned, and scoring every pair of them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from comparison.resampling import Figure, Pairs, error_rates
from data_tools import Face
from data_tools.environment import muted_stderr
from data_tools.landmarks import mirror_points
from data_tools.progress import progress
from prn_keras import runs
from prn_keras.evaluation.embedder import BATCH_SIZE
from prn_keras.evaluation.metrics import distance_matrix


class Model:
    def __init__(self, run: Path, feature: str = "embedding") -> None:
        with muted_stderr():
            from prn_keras.saved_model import SavedModel
        self._saved = SavedModel(run / runs.SAVED_MODEL, feature)

    def embed(self, faces: Sequence[Face], mirrored: bool = False) -> np.ndarray:
        rows, starts = [], range(0, len(faces), BATCH_SIZE)
        for start in progress(starts, len(starts), "Embedding", "batch"):
            batch = faces[start : start + BATCH_SIZE]
            image = np.stack([face.image for face in batch]).astype(np.float32) / 255
            landmarks = np.stack([face.landmarks for face in batch])
            if mirrored:
                image, landmarks = image[:, :, ::-1], mirror_points(landmarks, image.shape[2])
            rows.append(self._saved.embed_arrays(image, landmarks))
        return np.concatenate(rows)


def score_all_pairs(
    name: str, rows: np.ndarray, labels: np.ndarray, keep: np.ndarray | None = None
) -> dict[str, Figure]:
    """Keyed `NAME/eer` and `NAME/tar`. `keep` (faces, faces) says which pairs count."""
    i, j = np.nonzero(np.triu(np.ones((len(rows),) * 2, bool) if keep is None else keep, 1))
    pairs = Pairs(labels[i], labels[j], int(labels.max()) + 1)
    rates = error_rates(distance_matrix(rows, rows)[i, j], pairs)
    return {f"{name}/{rate}": figure for rate, figure in rates.items()}
