"""Scoring a pair benchmark while training."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from data_tools.errors import InputError
from data_tools.faces import Face, Preparation
from data_tools.finding import Skip
from data_tools.pipeline import find_faces
from data_tools.progress import progress
from data_tools.protocols.benchmarks import on_disk, read_protocol
from prn_keras.evaluation.verification import score_pairs

BENCHMARKS = ("folder", "lfw", "cfp", "cplfw", "calfw", "bin")
BATCH_SIZE = 32


class Monitor:
    def __init__(self, benchmark: str, data: Path) -> None:
        if benchmark not in BENCHMARKS:
            raise InputError(f"--score takes one of {', '.join(BENCHMARKS)}, not {benchmark!r}")
        self._protocol = read_protocol(benchmark, data)
        self._photos, self._faces = on_disk(self._protocol.photos), list[Face]()

    def detect(self, preparation: Preparation) -> None:
        """Once, before training: the crops then stay in memory."""
        found = find_faces(self._photos, preparation, central_crop=self._protocol.central_crop)
        for photo, face in progress(found, len(self._photos), "Benchmark", "photo"):
            if isinstance(face, Skip):
                raise InputError(f"{photo.place}: {face.reason}")
            self._faces.append(face)

    def score(self, features: Callable[[dict[str, np.ndarray]], Any]) -> dict[str, float | None]:
        """The columns for metrics.csv."""
        blocks = []
        for chunk in np.array_split(np.array(self._faces), max(1, len(self._faces) // BATCH_SIZE)):
            image = np.stack([face.image for face in chunk]).astype(np.float32) / 255
            landmarks = np.stack([face.landmarks for face in chunk])
            blocks.append(
                np.asarray(features({"image": image, "landmarks": landmarks}), np.float32)
            )
        rows = np.concatenate(blocks)
        if not (np.isfinite(rows).all() and rows.any(axis=1).all()):
            return {}
        figures = score_pairs(self._protocol, rows).figures
        return {"benchmark_accuracy": figures.get("accuracy"), "benchmark_eer": figures["eer"]}
