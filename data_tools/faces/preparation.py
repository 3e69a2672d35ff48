"""The choices that decide how a photo becomes a face."""

from dataclasses import dataclass

from data_tools.errors import InputError
from data_tools.faces.alignment import CROP_SIZES
from data_tools.faces.landmarkers import LANDMARKERS


@dataclass(frozen=True)
class Preparation:
    """How faces are made from photos. It travels with a prepared set and with a trained model."""

    align: str = "paper"
    landmarks: str = "fitted"

    def __post_init__(self) -> None:
        for name, known in (("align", CROP_SIZES), ("landmarks", LANDMARKERS)):
            if (value := getattr(self, name)) not in known:
                raise InputError(f"{name} is {value!r}; it must be {' or '.join(known)}")

    @property
    def size(self) -> int:
        return CROP_SIZES[self.align]

    def __str__(self) -> str:
        return f"--align {self.align} --landmarks {self.landmarks}"
