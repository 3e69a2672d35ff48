"""The choices that decide how a photo becomes a face."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from data_tools.errors import InputError
from data_tools.faces.alignment import CROP_SIZES
from data_tools.faces.detectors import DETECTORS
from data_tools.faces.landmarkers import LANDMARKERS

CHOICES = {
    "align": CROP_SIZES,
    "landmarks": LANDMARKERS,
    "align_by": ("landmarker", "detector"),
    "detector": DETECTORS,
}
# How faces were made in the releases that did not store a choice.
BEFORE_IT_WAS_STORED = {"align_by": "detector", "detector": "mtcnn"}


@dataclass(frozen=True)
class Preparation:
    """How faces are made from photos. It travels with a prepared set and with a trained model.

    `align_by` says whose five points `align="arcface"` fits to its template. Only the mesh has
    five of its own.
    """

    align: str = "paper"
    landmarks: str = "fitted"
    detector: str = "mtcnn"
    align_by: str = field(default="landmarker", compare=False)

    def __post_init__(self) -> None:
        for name, known in CHOICES.items():
            if (value := getattr(self, name)) not in tuple(known):
                raise InputError(f"{name} is {value!r}; it must be {' or '.join(known)}")

    @classmethod
    def chosen(cls, align: str, landmarks: str | None, detector: str) -> Self:
        return cls(align, landmarks or "fitted", detector)

    @classmethod
    def from_stored(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**{name: fields.get(name, BEFORE_IT_WAS_STORED.get(name)) for name in CHOICES})

    @property
    def size(self) -> int:
        return CROP_SIZES[self.align]

    def __str__(self) -> str:
        detector = f" --detector {self.detector}" * (self.detector != Preparation.detector)
        return f"--align {self.align} --landmarks {self.landmarks}{detector}"
