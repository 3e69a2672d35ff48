"""The margin's gradient scale g (Eq. 11 and 12 of the orientation supplement), in NumPy."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from data_tools.errors import InputError

ARCFACE_XI, COSFACE_XI = -1.0, 0.0


@dataclass(frozen=True)
class GradientScale:
    """The scale for a true class at the angle θ (degrees) and one rival at `rival_cosine`.

    >>> round(float(GradientScale(margin=0.5).boundary(xi=0)))  # CosFace: cos θ = m
    60
    """

    scale: float = 64.0
    margin: float = 0.4
    rival_cosine: float = 0.0

    def __post_init__(self) -> None:
        for name, valid, rule in (
            ("scale", 0 < self.scale < math.inf, "positive"),
            ("margin", 0 <= self.margin <= math.pi / 2, "from 0 to π/2"),
            ("rival_cosine", abs(self.rival_cosine) <= 1, "from -1 to 1"),
        ):
            if not valid:
                raise InputError(f"{name} is {getattr(self, name)}; it must be {rule}")

    def g(self, degrees: ArrayLike, xi: ArrayLike) -> np.ndarray:
        """∂L/∂cos θ = (P − 1) · ∂f/∂cos θ, for 0° < θ < 180°."""
        theta, (alpha, beta) = np.radians(degrees), self._alpha_beta(xi)
        angle = np.clip(theta - alpha, 0, np.pi)
        lead = self.scale * (np.cos(angle) + beta - self.rival_cosine)
        p_minus_1 = -np.exp(-np.logaddexp(0, lead))
        # Eq. 12 prints a plus here, but this is the derivative of Eq. 10.
        slope = np.cos(alpha) - np.cos(theta) * np.sin(alpha) / np.sin(theta)
        return np.where(angle == theta - alpha, p_minus_1 * self.scale * slope, 0)

    def boundary(self, xi: ArrayLike) -> np.ndarray:
        """The θ at which both classes have the same logit; NaN where they never do."""
        alpha, beta = self._alpha_beta(xi)
        with np.errstate(invalid="ignore"):
            degrees = np.degrees(alpha + np.arccos(self.rival_cosine - beta))
        return np.where((degrees >= 0) & (degrees <= 180), degrees, np.nan)

    def _alpha_beta(self, xi: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        xi = np.asarray(xi)
        return self.margin * xi, -self.margin * (1 + xi)
