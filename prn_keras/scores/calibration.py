"""What a model's distances mean. It is numbers only, so it may be handed on with the model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from data_tools.errors import InputError
from data_tools.faces.face import Face
from data_tools.progress import note
from prn_keras.runs.description import ModelDescription
from prn_keras.scores.all_pairs import sorted_distances
from prn_keras.scores.poor_photos import Embed, PoorPhotos
from prn_keras.scores.spread import (
    SAME_PHOTO,
    Spread,
    number_names,
    sample_of,
    threshold_at_far,
)

DEFAULT_FAR = 0.01
MOST_FACES = 10_000  # which make 50 million pairs; of more, a sample is taken
WORST_EER = 0.3  # beyond which a threshold would mean next to nothing
FAR_OF_A_PUBLISHED_THRESHOLD = 0.001  # about where a good model is most accurate on LFW


class CannotCalibrate(InputError):
    """The faces are too few, or the model cannot tell their people apart."""


@dataclass(frozen=True)
class Calibration:
    """`threshold` accepts a share `far` of the pairs of different people among the faces `origin`.

    It accepts a share `tar` of the same-person pairs. `poor` is measured only where there were
    photos, and not embeddings alone.
    """

    threshold: float
    far: float | None
    origin: str
    spread: Spread
    tar: float | None = None
    poor: PoorPhotos | None = None

    @classmethod
    def measure(
        cls,
        embed: Embed,
        faces: Sequence[Face],
        rows: np.ndarray,
        people: Sequence[Any],
        far: float = DEFAULT_FAR,
    ) -> Self:
        """On `faces`, whose embeddings are `rows`, of `people` whom the model never saw."""
        calibration = cls.of_embeddings(rows, people, far)
        poor = PoorPhotos.measure(embed, faces, rows, calibration.spread, calibration.threshold)
        return replace(calibration, poor=poor)

    @classmethod
    def of_embeddings(cls, rows: np.ndarray, people: Sequence[Any], far: float) -> Self:
        check_rate(far, "the false-accept rate")
        labels = number_names(people)
        chosen = sample_of(labels, MOST_FACES)
        rows, labels = rows[chosen], labels[chosen]
        counts = np.bincount(labels)
        pairs = int(counts.sum() ** 2 - np.sum(counts**2)) // 2
        if pairs * far < 1 - 1e-9:
            raise CannotCalibrate(
                f"a false-accept rate of {far:g} needs {1 / far:,.0f} pairs of different people's "
                f"faces, and there are {pairs:,}"
            )
        if not (np.isfinite(rows).all() and rows.any(axis=1).all()):
            raise CannotCalibrate("some of the model's embeddings are zero or not finite")
        genuine, impostors = sorted_distances(rows, labels)
        _check_tells_apart(genuine, impostors)
        threshold = threshold_at_far(impostors, far)
        count = int(np.count_nonzero(counts))
        return cls(
            threshold,
            far,
            f"{len(labels)} faces of {count} other people",
            Spread.of(impostors, count),
            float(np.mean(genuine <= threshold)) if len(genuine) else None,
        )

    @classmethod
    def from_fields(cls, fields: ModelDescription) -> Self | None:
        """From a model's description. None if it has no threshold."""
        if (threshold := fields.get("threshold")) is None:
            return None
        far = fields.get("threshold_far", DEFAULT_FAR)
        origin = fields.get("threshold_from", "validation faces")
        if not (stored := fields.get("calibration")):
            spread = Spread.from_threshold(threshold, far or FAR_OF_A_PUBLISHED_THRESHOLD)
            return cls(threshold, far, origin, spread)
        spread, poor = Spread(tuple(stored["rates"]), tuple(stored["distances"])), None
        if "poor_directions" in stored:
            poor = PoorPhotos(np.array(stored["poor_directions"]), spread, stored["poor_allowance"])
        return cls(threshold, far, origin, spread, stored["tar"], poor)

    def fields(self) -> ModelDescription:
        """The calibration as a model's description stores it."""
        stored = asdict(self.spread) | {"tar": self.tar}
        if self.poor:
            stored["poor_allowance"] = self.poor.allowance
            stored["poor_directions"] = self.poor.directions.tolist()
        return {
            "threshold": self.threshold,
            "threshold_far": self.far,
            "threshold_from": self.origin,
            "calibration": stored,
        }


def held_out_calibration(
    embed: Embed, faces: Sequence[Face], rows: np.ndarray, labels: np.ndarray
) -> ModelDescription:
    """The fields of a new model's calibration. It gets none, and a note, if they give none."""
    try:
        return Calibration.measure(embed, faces, rows, labels.tolist()).fields()
    except CannotCalibrate as error:
        note(f"The held-out people give no threshold: {error}")
        return {}


def check_rate(rate: float, name: str) -> None:
    if not 0 < rate < 1:
        raise InputError(f"{name} is {rate}; it must be between 0 and 1")


def _check_tells_apart(genuine: np.ndarray, impostors: np.ndarray) -> None:
    """Refuses a model that is near chance, by its sorted genuine and impostor distances."""
    advice = "check the people's folders, and an imported model's --input and --bgr"
    if impostors[len(impostors) // 2] < SAME_PHOTO:
        raise CannotCalibrate(f"the model gives everyone the same embedding; {advice}")
    if not len(genuine):
        return
    rejected = 1 - np.arange(len(genuine) + 1) / len(genuine)
    accepted = np.r_[0, np.searchsorted(impostors, genuine, side="right") / len(impostors)]
    if (eer := np.maximum(rejected, accepted).min()) > WORST_EER:
        raise CannotCalibrate(
            "the model tells these people apart little better than chance "
            f"(its EER is {min(eer, 0.5):.0%}); {advice}"
        )
