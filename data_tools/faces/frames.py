"""The faces in one video's frames. A photo's whole search would be slower than the clip plays."""

from pathlib import Path

import numpy as np

from data_tools.faces.detectors import DETECTORS
from data_tools.faces.detectors.search import SHARP_FACE_PIXELS, View, by_prominence
from data_tools.faces.face import Face
from data_tools.faces.finder import Finder
from data_tools.faces.geometry import Detection
from data_tools.photos.photo import Photo

# One canvas is for close-ups, and one for the other faces.
COARSE_CANVAS, FINE_CANVAS = 160, 640
SMALL_FRAME, FINE_CANVAS_OF_A_SMALL_FRAME = 400, 320
FRAMES_BETWEEN_WHOLE_SEARCHES = 9


class FrameFinder:
    """A video lies one way throughout, so turns are tried only until a face has shown which."""

    def __init__(self, finder: Finder) -> None:
        self._finder, self._search = finder, finder.search()
        self._least_sure_score = DETECTORS[finder.preparation.detector].whole
        self._turn: int | None = None
        self._frames = 0

    @property
    def turn(self) -> int:
        """The degrees clockwise by which the video is off upright."""
        return self._turn or 0

    def faces(self, pixels: np.ndarray) -> list[tuple[Face, bool]]:
        """The next frame's, the main one first, each with whether it is surely a face."""
        if self._turn is None and self._frames % FRAMES_BETWEEN_WHOLE_SEARCHES == 0:
            self._find_turn(pixels)
        self._frames += 1
        found = self._detect(pixels)
        frame = Photo("frame", Path("frame"), pixels)
        return [
            (self._finder.face_at(frame, pixels, face, len(found)), self._is_sure(face))
            for face in found
        ]

    def _is_sure(self, face: Detection) -> bool:
        return face.score >= self._least_sure_score

    def _find_turn(self, pixels: np.ndarray) -> None:
        (found,) = self._search.detect([pixels])
        # A tilt by 45° is one head's, and not the camera's.
        if found and self._is_sure(found[0]) and found[0].turn % 90 == 0:
            self._turn = found[0].turn

    def _detect(self, pixels: np.ndarray) -> list[Detection]:
        is_small = max(pixels.shape[:2]) <= SMALL_FRAME
        fine = FINE_CANVAS_OF_A_SMALL_FRAME if is_small else FINE_CANVAS
        least_side = SHARP_FACE_PIXELS * View.whole(pixels, COARSE_CANVAS).side / COARSE_CANVAS
        close_ups = [
            face
            for face in self._look(pixels, COARSE_CANVAS)
            if face.side >= least_side and self._is_sure(face)
        ]
        others = [
            face
            for face in self._look(pixels, fine)
            if not any(face.is_centred_in(known.box) for known in close_ups)
        ]
        return by_prominence(close_ups + others, pixels.shape)

    def _look(self, pixels: np.ndarray, size: int) -> list[Detection]:
        (found,) = self._search.look([View.whole(pixels, size, self.turn)], size)
        return [face for face in found if np.ptp(face.points, axis=0).all()]  # not on one line
