"""Whether two faces are one person's, and the answers that say so."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from prn_keras.recognition.gallery import Candidate
from prn_keras.scores.poor_photos import PoorPhotos


@dataclass(frozen=True)
class Verification:
    """`same` needs `distance <= threshold`, and photos that are good enough to judge.

    Where they are not, or a folder or video shows several people, `reason` says so. `notes` says
    which faces were taken. For a folder or video, `threshold` is tightened to keep its rate.
    """

    distance: float
    threshold: float
    same: bool
    reason: str | None = None
    notes: list[str] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Match:
    """`distance` is to the nearest gallery photo, and `person` is None if that is too far.

    It is None too for a photo that is too poor to judge, which `reason` then says. A photo that
    gave no face has no distance, and the cause in `skipped`. `candidates` are the nearest people,
    each with `person` and `distance`, whether within the `threshold` or not. A video's
    track has its `start` and `end`, in seconds.
    """

    path: str
    person: str | None
    distance: float | None
    skipped: str | None = None
    notes: list[str] = field(default_factory=list, repr=False)
    candidates: list[Candidate] = field(default_factory=list, repr=False)
    threshold: float | None = None
    reason: str | None = None
    start: float | None = None
    end: float | None = None


def too_poor(poor: PoorPhotos | None, rows: Mapping[str, np.ndarray]) -> str | None:
    """The reason not to judge at all, if one of the named faces gives any."""
    for name, row in rows.items():
        if poor and poor.is_too_poor(row):
            return f"{name} is too poor to judge (blurred or very small)"
    return None


def alike_by_blur(
    poor: PoorPhotos | None, first: np.ndarray, second: np.ndarray, room: float
) -> str | None:
    """The reason, if any, to refuse a pair whose distance is `room` within the threshold."""
    if poor and 0 <= room < poor.penalty(first, second):
        return "both photos are too poor to judge (blurred or very small faces look alike)"
    return None
