"""1:N metrics: rank, and TPIR at an FPIR. A tie always counts against the system."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from prn_keras.evaluation.metrics import Roc
from prn_keras.inference.distances import distance_matrix

PROBES_PER_BLOCK = 1024


@dataclass(frozen=True)
class Identification:
    """For each probe: its mate's rank (0 without a mate), and its nearest gallery entry."""

    ranks: np.ndarray
    nearest: np.ndarray
    nearest_distance: np.ndarray
    gallery_size: int

    @classmethod
    def search(
        cls,
        gallery: np.ndarray,
        gallery_subjects: np.ndarray,
        probes: np.ndarray,
        probe_subjects: np.ndarray,
    ) -> Self:
        blocks = []
        for start in range(0, len(probes), PROBES_PER_BLOCK):
            block = slice(start, start + PROBES_PER_BLOCK)
            distances = distance_matrix(probes[block], gallery)
            is_mate = probe_subjects[block, None] == gallery_subjects
            to_mate = distances.min(axis=1, where=is_mate, initial=np.inf, keepdims=True)
            ranks = (1 + np.sum((distances <= to_mate) & ~is_mate, axis=1)) * is_mate.any(axis=1)
            blocks.append((ranks, distances.argmin(axis=1), distances.min(axis=1)))
        ranks, nearest, distance = map(np.concatenate, zip(*blocks, strict=True))
        return cls(ranks, nearest, distance, len(gallery))

    def rank(self, n: int) -> float | None:
        """The share of the probes with a mate that find it among the nearest `n`."""
        mated = self.ranks[self.ranks > 0]
        return float(np.mean(mated <= n)) if len(mated) else None

    def tpir_at_fpir(self, fpir: float) -> float | None:
        """The best TPIR whose FPIR does not exceed `fpir`.

        A true positive is a mate at rank 1 and within the threshold. A false positive is a probe
        without a mate that has anyone within it.
        """
        found = np.where(self.ranks == 1, self.nearest_distance, np.inf)[self.ranks > 0]
        return Roc.from_distances(found, [self.nearest_distance[self.ranks == 0]]).tar_at_far(fpir)
