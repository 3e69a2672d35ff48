"""A photo, with whatever its source already says about the face in it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_tools.images import UnreadablePhoto, decode_photo, read_photo
from data_tools.recordio import read_image


class Photo(NamedTuple):
    """`name` is the `/`-separated path from the folder given; `file` is where to read it.

    `content` is for a photo that is no file of its own: its encoded bytes, its RGB pixels, or its
    record's offset in the RecordIO `file`. `box` is x, y, width and height, and `points` the five
    points as x, y, x, y…. `is_crop` marks one of InsightFace's aligned 112×112 crops.
    """

    name: str
    file: Path
    content: bytes | np.ndarray | int | None = None
    box: tuple[float, ...] | None = None
    points: tuple[float, ...] | None = None
    is_crop: bool = False

    @property
    def person(self) -> str:
        """The first folder of the name, or "" for a photo outside any person's folder."""
        folder, slash, _ = self.name.partition("/")
        return folder if slash else ""

    @property
    def place(self) -> str:
        """How a message names it."""
        in_archive = isinstance(self.content, bytes | int)
        return f"{self.file}, image {self.name}" if in_archive else str(self.file)

    def pixels(self) -> np.ndarray:
        match self.content:
            case None:
                return read_photo(self.file)
            case bytes(encoded):
                return decode_photo(encoded, self.file)
            case int(offset):
                return decode_photo(read_image(self.file, offset), self.file)
            case array if array.dtype == np.uint8 and array.shape[2:] == (3,) and array.size:
                return np.ascontiguousarray(array)
            case array:
                found = f"{array.dtype} of shape {array.shape}"
                raise UnreadablePhoto(self.file, f"must be H×W×3 uint8 RGB, not {found}")
