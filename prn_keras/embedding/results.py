"""Embeddings of photos, with what a user should be told about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

EXAMPLES = 3


@dataclass
class Embedded:
    """For each of `paths`: a row of `embeddings`, and its face's box (x, y, width, height).

    `skipped` maps the other photos to their reasons. `several_faces` maps those that show more than
    one face to how many, and `turned` those that were not upright to the degrees by which they
    were off. A central crop stands in for an `undetected` face. It has no box, nor has a face that
    came aligned.

    A video's tracks are `video#1`, `video#2` and so on, the main one first, each with the box of
    its best frame. `times` maps them to their start and end in seconds, and `agreements` to the
    length of their frames' mean embedding, which `Gallery.add` takes.
    """

    paths: list[str] = field(default_factory=list)
    embeddings: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    boxes: list[tuple[float, ...] | None] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    several_faces: dict[str, int] = field(default_factory=dict)
    turned: dict[str, int] = field(default_factory=dict)
    undetected: list[str] = field(default_factory=list)
    times: dict[str, tuple[float, float]] = field(default_factory=dict)
    agreements: dict[str, float] = field(default_factory=dict)
    video_notes: list[str] = field(default_factory=list)

    def source_of(self, path: str) -> str:
        """The name of the video that a track is from. A photo's is its own."""
        return path.rpartition("#")[0] if path in self.times else path

    def choices(self) -> dict[str, str]:
        """For each photo with several faces, a sentence on which was taken."""
        return {
            path: choice_note(path, self.several_faces[path], box)
            for path, box in zip(self.paths, self.boxes, strict=True)
            if path in self.several_faces and box
        }

    def notes_by_photo(self) -> dict[str, list[str]]:
        notes = {path: [text] for path, text in self.choices().items()}
        for path, degrees in self.turned.items():
            notes.setdefault(path, []).append(turn_note(path, degrees))
        return notes

    def notes(self) -> list[str]:
        """What a user should be told, with a few examples of each kind."""
        skips = [f"Skipped {path}: {reason}" for path, reason in self.skipped.items()]
        turns = [turn_note(path, degrees) for path, degrees in self.turned.items()]
        return [
            *a_few(skips, "were skipped"),
            *a_few(list(self.choices().values()), "show several faces"),
            *a_few(turns, "were turned"),
            *a_few(self.video_notes, "on videos", "notes"),
        ]


def a_few(notes: Sequence[str], what: str, things: str = "photos") -> list[str]:
    if len(notes) <= EXAMPLES + 1:
        return list(notes)
    return [*notes[:EXAMPLES], f"{len(notes) - EXAMPLES:,} more {things} {what}"]


def turn_note(path: str, degrees: int) -> str:
    return f"{path}: the photo was turned by about {degrees}° clockwise; its face is set upright"


def choice_note(path: str, faces: int, box: Sequence[float]) -> str:
    x, y, width, height = map(round, box)
    return f"{path}: {faces} faces; took the large central one, {width}×{height} at x={x}, y={y}"
