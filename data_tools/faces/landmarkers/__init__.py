"""Landmarkers give a detected face its 68 points. `--landmarks` names one of this table."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_tools.faces.geometry import Detection
from data_tools.faces.landmarkers.fitted import fitted_landmarks
from data_tools.faces.landmarkers.mesh import MESH, mesh_landmarks


class Landmarker(NamedTuple):
    """`locate` gives the 68 points, and its own idea of the detector's five.

    `model_file` fetches what `locate` needs, or checks the file that a user gave for it.
    """

    locate: Callable[[np.ndarray, Detection, Any], tuple[np.ndarray, np.ndarray]]
    model_file: Callable[[str | PathLike[str] | None], Path | None] = lambda given: None


LANDMARKERS = {
    "fitted": Landmarker(lambda photo, found, _: (fitted_landmarks(found.points), found.points)),
    "mesh": Landmarker(mesh_landmarks, MESH.fetch),
}
