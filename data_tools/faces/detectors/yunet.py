"""YuNet (Wu, Peng and Yu 2023, MIT), through OpenCV. It needs no TensorFlow."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from data_tools.faces.geometry import Detection
from data_tools.photos.opencv_log import no_opencv_warnings

LOWEST_SCORE = 0.5


class YuNet:
    def __init__(self, model_file: Path) -> None:
        self._model_file = model_file
        # One for each size of canvas, as changing it makes OpenCV plan the network again.
        self._network = cache(self._load)

    def _load(self, size: int) -> cv2.FaceDetectorYN:
        with no_opencv_warnings():
            return cv2.FaceDetectorYN.create(str(self._model_file), "", (size, size), LOWEST_SCORE)

    def find(self, canvases: Sequence[np.ndarray]) -> list[list[Detection]]:
        return [self._find(canvas) for canvas in canvases]

    def _find(self, canvas: np.ndarray) -> list[Detection]:
        _, rows = self._network(len(canvas)).detect(cv2.cvtColor(canvas, cv2.COLOR_RGB2BGR))
        # A row is: x, y, width, height, five points, score.
        return [
            Detection(
                np.array([row[:2], row[:2] + row[2:4]]), row[4:14].reshape(5, 2), float(row[14])
            )
            for row in ([] if rows is None else rows.astype(float))
        ]
