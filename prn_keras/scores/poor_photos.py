"""Blurred strangers look alike to a model: their embeddings drift towards the same few directions.

So the part of two faces' cosine that they owe to such a direction is counted against them.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import lazy_loader
import numpy as np

from data_tools.faces.face import Face
from data_tools.faces.geometry import invert, similarity, warp_photo
from data_tools.photos.decoding import encode_crop
from prn_keras.scores.distances import row_lengths, unit_rows
from prn_keras.scores.spread import Spread, rate_for_each

scipy = lazy_loader.load("scipy")  # only calibration needs it

Embed = Callable[[Sequence[Face]], np.ndarray]

SPOILED_FACES, DIRECTIONS = 600, 32  # so that a direction is the mean of about 20 faces
FEWEST_IN_A_DIRECTION = 6  # faces; fewer would be one person, and no kind of damage
# A direction is kept if 95% of the real faces have a lower cosine with it. In a weak model, blurred
# faces stay among the sharp ones, and a direction would stand for people, not for blur.
MOST_COSINE_OF_REAL_FACES = 0.4
TOO_POOR = 0.65  # a cosine with a direction, from which next to nothing of the person is left
PENALTY = 2.5  # blur also narrows what is left, so the shared part counts more than once
FREE_PAIRS = 0.96  # the share of good strangers' pairs that pays no penalty
# The share of ordinary photos that may be too poor to judge. It is half of the 2% that we promise,
# as other people's photos differ a little from those measured.
MOST_REFUSED = 0.01


@dataclass(frozen=True)
class PoorPhotos:
    """`directions` (K, D) are unit embeddings of what poor photos look like to one model.

    Good photos share a little along them by chance, and so much, the `allowance`, is free.
    `strangers` is how the model spreads different people.
    """

    directions: np.ndarray
    strangers: Spread
    allowance: float = 0.0

    @classmethod
    def measure(
        cls,
        embed: Embed,
        faces: Sequence[Face],
        rows: np.ndarray,
        strangers: Spread,
        threshold: float,
    ) -> Self | None:
        """From `faces`, whose embeddings are `rows`. None if poor photos look no different."""
        rng = np.random.default_rng(0)
        chosen = [faces[n] for n in np.resize(rng.permutation(len(faces)), SPOILED_FACES).tolist()]
        spoiled = unit_rows(embed([_changed(face, spoil(face.image, rng)) for face in chosen]))
        if not np.isfinite(spoiled).all():
            return None
        with warnings.catch_warnings(action="ignore"):  # of an empty cluster, which is dropped
            centres, cluster = scipy.cluster.vq.kmeans2(spoiled, DIRECTIONS, minit="++", seed=rng)
        is_common = np.bincount(cluster, minlength=DIRECTIONS) >= FEWEST_IN_A_DIRECTION
        directions, rows = unit_rows(centres[is_common]), unit_rows(rows)
        is_apart = np.quantile(rows @ directions.T, 0.95, axis=0) < MOST_COSINE_OF_REAL_FACES
        directions = directions[is_apart].round(4)

        first, second = rng.integers(len(rows), size=(2, 5000))
        while len(directions):
            found = cls(directions, strangers)
            shared = found._shared(rows[first], rows[second])[first != second]
            found = replace(found, allowance=float(np.quantile(shared, FREE_PAIRS)))
            refusals = found._refusals(rows, threshold)
            if refusals.any(axis=1).mean() <= MOST_REFUSED:
                return found
            directions = np.delete(directions, refusals.sum(axis=0).argmax(), axis=0)
        if np.mean([is_blurred(face.image) for face in chosen]) > MOST_REFUSED:
            # Blur is ordinary here, so `like` must not stand in. No face lies along zeros.
            return cls(np.zeros((1, rows.shape[1])), strangers)
        return None

    @classmethod
    def like(cls, embed: Embed, faces: Sequence[Face], strangers: Spread) -> Self | None:
        """Where the blurred ones of `faces` would drift, for a model that has not measured that.

        None if all are sharp.
        """
        if not (blurred := [face for face in faces if is_blurred(face.image)]):
            return None
        further = [
            embed([_changed(face, _blur(face.image, sigma)) for face in blurred])
            for sigma in (4, 7)
        ]
        return cls(unit_rows(np.sum(further, axis=0)), strangers)

    def poorness(self, row: np.ndarray) -> float:
        """From 0 for a good face, to 1 or more for one that is too poor to judge."""
        return float(self.drift(row[None]).max()) / TOO_POOR

    def penalty(self, first: np.ndarray, second: np.ndarray) -> float:
        """What to add to the squared distance of two embeddings, which is 2 − 2 · their cosine."""
        (shared,) = self._shared(first[None], second[None])
        return 2 * PENALTY * max(0.0, float(shared) - self.allowance)

    def drift(self, rows: np.ndarray) -> np.ndarray:
        """How far each row lies along each direction (N, K), from 0 to 1.

        For a good model it is their cosine. In a weak one, a sharp face may lie as near to a
        direction as it does to a stranger, so its distances are stretched to a good model's.
        """
        cosines = rows @ self.directions.T.astype(np.float32) / row_lengths(rows)[:, None]
        return np.maximum(1 - self._stretch * (1 - cosines), 0)

    @cached_property
    def _stretch(self) -> float:
        by_luck = self.strangers.threshold(rate_for_each(MOST_REFUSED, len(self.directions)))
        in_a_good_model = 2 - 2 * MOST_COSINE_OF_REAL_FACES
        return max(1.0, in_a_good_model / by_luck)

    def _refusals(self, rows: np.ndarray, threshold: float) -> np.ndarray:
        """Whether each direction would keep each face from matching even itself (N, K)."""
        drift = self.drift(rows)
        return (drift >= TOO_POOR) | (2 * PENALTY * (drift**2 - self.allowance) > threshold)

    def _shared(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each pair of rows, the most that one direction adds to their cosine."""
        return np.max(self.drift(first) * self.drift(second), axis=1)


def is_blurred(crop: np.ndarray) -> bool:
    """Whether the middle of the face has little fine detail for its coarse detail."""
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32)
    smooth, smoother = _blur(grey, 1), _blur(grey, 3)
    middle = np.s_[len(crop) // 4 : -len(crop) // 5, len(crop) // 4 : -len(crop) // 4]
    fine, coarse = (grey - smooth)[middle].std(), (smooth - smoother)[middle].std()
    rounding = 0.3  # the fine detail that whole grey levels add
    return bool(fine < 0.27 * coarse + rounding)


def spoil(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Out of focus, very small, pixelated or shaken; from badly to beyond recognition."""
    size = len(crop)
    kind = rng.choice(["focus", "size", "blocks", "shake"], p=[0.25, 0.15, 0.5, 0.1])
    if kind == "focus":
        return _blur(crop, _between(2.5, 14, rng))
    if kind == "size":
        enlarging = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
        side = round(_between(6, 28, rng))
        small = cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)
        return cv2.resize(small, (size, size), interpolation=enlarging)
    if kind == "blocks":
        # Small blocks look the most varied, so they get the most examples.
        block = min(_between(3.5, 14, rng), _between(3.5, 14, rng))
        return _pixelated(crop, round(block * size / 112), rng)
    reach, angle = round(size * rng.uniform(0.05, 0.13)), rng.uniform(0, np.pi)
    x, y = round(reach * np.cos(angle)), round(reach * np.sin(angle))
    streak = np.zeros((2 * reach + 1,) * 2, np.float32)
    cv2.line(streak, (reach - x, reach - y), (reach + x, reach + y), [1])
    return cv2.filter2D(crop, -1, streak / streak.sum())


def _pixelated(crop: np.ndarray, block: int, rng: np.random.Generator) -> np.ndarray:
    """Aligning a face turns and scales the photo's blocks, so they lie askew in the crop."""
    size, middle = len(crop), np.full(2, len(crop) / 2)
    side = 2 * size // block
    to_photo = similarity(rng.normal(0, 0.1), 1, middle, np.full(2, side * block / 2))
    photo = warp_photo(crop, to_photo, side * block)
    small = cv2.resize(photo, (side, side), interpolation=cv2.INTER_AREA)
    return warp_photo(small.repeat(block, axis=0).repeat(block, axis=1), invert(to_photo), size)


def _between(low: float, high: float, rng: np.random.Generator) -> float:
    """A random number, drawn evenly on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _blur(crop: np.ndarray, sigma: float) -> np.ndarray:
    """`sigma` is in pixels of a crop of 112."""
    return cv2.GaussianBlur(crop, (0, 0), sigma * len(crop) / 112)


def _changed(face: Face, crop: np.ndarray) -> Face:
    return replace(face, jpeg=encode_crop(crop))
