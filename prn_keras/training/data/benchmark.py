"""Scoring a pair benchmark while training."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from data_tools.errors import InputError
from data_tools.faces.face import Face
from data_tools.faces.finder import Finder
from data_tools.faces.preparation import Preparation
from data_tools.protocols.benchmarks import faces_of, on_disk, read_protocol
from prn_keras.embedding.embedder import embed_faces
from prn_keras.evaluation.verification import score_pairs

BENCHMARKS = ("folder", "pairs", "lfw", "cfp", "cplfw", "calfw", "bin")


class Monitor:
    def __init__(self, benchmark: str, data: Path) -> None:
        if benchmark not in BENCHMARKS:
            raise InputError(f"--score takes one of {', '.join(BENCHMARKS)}, not {benchmark!r}")
        self._protocol, self._faces = read_protocol(benchmark, data), list[Face]()
        on_disk(self._protocol.photos)

    def detect(self, preparation: Preparation) -> None:
        """Finds the benchmark's faces once, before training. The crops then stay in memory."""
        self._faces = faces_of(self._protocol, Finder.of(preparation))

    def score(self, features: Callable[[dict[str, np.ndarray]], Any]) -> dict[str, float]:
        """Its `eer`, and `accuracy` if it has folds. Nothing while some features are zero."""
        rows = embed_faces(features, self._faces)
        if not (np.isfinite(rows).all() and rows.any(axis=1).all()):
            return {}
        figures = score_pairs(self._protocol, rows).figures
        scores = {"accuracy": figures.get("accuracy"), "eer": figures["eer"]}
        return {name: value for name, value in scores.items() if value is not None}
