"""Embeddings of photos, with what a user should be told about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Embedded:
    """For each of `paths`: a row of `embeddings`, and its face's box (x, y, width, height).

    `skipped` maps the other photos to their reasons. `several_faces` maps those that show more than
    one face to how many. Where a central crop stands in for a face, the box is None.
    """

    paths: list[str] = field(default_factory=list)
    embeddings: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    boxes: list[tuple[float, ...] | None] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    several_faces: dict[str, int] = field(default_factory=dict)

    @property
    def missing_faces(self) -> list[str]:
        return [path for path, box in zip(self.paths, self.boxes, strict=True) if box is None]

    def choices(self) -> dict[str, str]:
        """For each photo with several faces, a sentence on which was taken."""
        return {
            path: choice_note(path, self.several_faces[path], box)
            for path, box in zip(self.paths, self.boxes, strict=True)
            if path in self.several_faces and box
        }

    def notes(self) -> list[str]:
        """What a user should be told."""
        skips = [f"Skipped {path}: {reason}" for path, reason in self.skipped.items()]
        return [*skips, *self.choices().values()]


def choice_note(path: str, faces: int, box: Sequence[float]) -> str:
    x, y, width, height = map(round, box)
    return f"{path}: {faces} faces; took the large central one, {width}×{height} at x={x}, y={y}"
