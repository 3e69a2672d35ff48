"""Squared L2 distances between embeddings, and the threshold at or below which a pair matches."""

from collections.abc import Iterable

import numpy as np


def row_lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("nd,nd->n", rows, rows))


def unit_rows(embeddings: np.ndarray) -> np.ndarray:
    rows = np.asarray(embeddings, np.float64)
    return rows / row_lengths(rows)[:, None]


def distance_matrix(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Every row against every row, after scaling to unit length."""
    return from_cosines(unit_rows(first) @ unit_rows(second).T)


def from_cosines(cosines: np.ndarray) -> np.ndarray:
    """Squared distances, in place. They are rounded, so that a sum's order cannot break a tie."""
    cosines *= -2
    cosines += 2
    return cosines.round(10, out=cosines).clip(min=0, out=cosines)


def threshold_at_far(impostor_blocks: Iterable[np.ndarray], pairs: int, far: float) -> float:
    """A threshold that accepts as many of the `pairs` impostors as `far` allows, and no more."""
    allowed, smallest = int(far * pairs + 1e-9), np.empty(0)
    for block in impostor_blocks:
        smallest = np.sort(np.concatenate([smallest, block]))[: allowed + 1]
    refused = smallest[-1]
    accepted = smallest[smallest < refused]
    return float((accepted[-1] + refused) / 2 if len(accepted) else np.nextafter(refused, -1))
