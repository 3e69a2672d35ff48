"""MTCNN, made fast: compiled networks run on batches."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np
import tensorflow as tf
from mtcnn import MTCNN
from mtcnn.stages import StageONet, StagePNet, StageRNet
from mtcnn.utils import bboxes

from data_tools.environment import never_alone, use_tensorflow
from data_tools.faces.geometry import Detection

NETWORKS = {"pnet": (StagePNet, None), "rnet": (StageRNet, 24), "onet": (StageONet, 48)}


class Mtcnn:
    def __init__(self, model_file: None = None) -> None:
        use_tensorflow()
        bboxes.sort_by_scores = _stable_sort_by_scores
        stages = []
        for name, (stage_type, side) in NETWORKS.items():
            # By bare name, mtcnn would unpickle a file of that name in the working directory.
            stage = stage_type(weights=str(files("mtcnn.assets.weights") / f"{name}.lz4"))
            # Eager Keras calls are nine tenths of mtcnn's time.
            signature = [tf.TensorSpec((None, side, side, 3))]
            stage._model = tf.function(stage.model, input_signature=signature, autograph=False)
            stages.append(stage)
        self._mtcnn = MTCNN(stages=stages)

    def find(self, canvases: Sequence[np.ndarray]) -> list[list[Detection]]:
        use_tensorflow()
        batch = list(never_alone(np.stack(canvases).astype(np.float32)))
        rows = self._mtcnn.detect_faces(
            batch, output_type="numpy", box_format="xyxy", postprocess=False
        )
        faces: list[list[Detection]] = [[] for _ in canvases]
        # A row is: canvas, four box coordinates, score, five x, five y.
        for row in rows[rows[:, 0] < len(canvases)]:
            box, points = row[1:5].reshape(2, 2), row[6:16].reshape(2, 5).T + 0.5
            faces[int(row[0])].append(Detection(box, points, float(row[5])))
        return faces


def _stable_sort_by_scores(
    tensor: np.ndarray, scores: np.ndarray, ascending: bool = True
) -> np.ndarray:
    """Clear faces tie at a confidence of 1, and mtcnn's own sort lets the batch break the tie."""
    return tensor[np.argsort(scores if ascending else -scores, kind="stable")]
