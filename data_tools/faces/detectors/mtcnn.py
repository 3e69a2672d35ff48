"""MTCNN, made fast: compiled networks, and batches of photos reduced onto equal canvases."""

from collections.abc import Sequence
from importlib.resources import files
from itertools import islice

import numpy as np
import tensorflow as tf
from mtcnn import MTCNN
from mtcnn.stages import StageONet, StagePNet, StageRNet
from mtcnn.utils import bboxes

from data_tools.environment import never_alone
from data_tools.faces.geometry import Detection, invert, move_points, similarity, warp_photo

# Most photos end on the first canvas. One whose face is small or missing there moves to the next.
# Equal canvases also keep a photo's result independent of the others in its batch. With some
# other sizes mtcnn's smallest pyramid level falls under 12 pixels, and it then finds nothing.
CANVAS_SIZES = (160, 320, 640, 1280)
# MTCNN misses faces that touch the edge, as tight crops do, so the photo gets a border.
BORDER_PIXELS = 20
# The last network reads 48×48 patches; much smaller faces get imprecise points.
SHARP_FACE_PIXELS = 36
PIXELS_PER_BATCH = 32 * 160**2
NETWORKS = {"pnet": (StagePNet, None), "rnet": (StageRNet, 24), "onet": (StageONet, 48)}


def by_prominence(faces: Sequence[Detection], photo_shape: tuple[int, ...]) -> list[Detection]:
    """The large central face first: by area, discounted by a Gaussian around the centre."""
    extent = np.array(photo_shape[1::-1])

    def prominence(face: Detection) -> float:
        offset = face.box.mean(axis=0) / extent - 0.5
        return np.prod(face.box[1] - face.box[0]) * np.exp(-(offset @ offset) / (2 * 0.25**2))

    return sorted(faces, key=prominence, reverse=True)


class Mtcnn:
    def __init__(self) -> None:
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

    def detect(self, photos: Sequence[np.ndarray], thorough: bool = False) -> list[list[Detection]]:
        """Each photo's faces, the main one first.

        The search ends at the first canvas with a sharp face. A `thorough` one goes on to add
        smaller faces, and keeps the same main face.
        """
        found: list[list[Detection]] = [[] for _ in photos]
        pending, settled = list(range(len(photos))), set()
        for size in CANVAS_SIZES:
            queue, pending = iter(pending), []
            while batch := list(islice(queue, max(1, PIXELS_PER_BATCH // size**2))):
                on_canvas = self._all_faces([photos[i] for i in batch], size)
                for i, faces in zip(batch, on_canvas, strict=True):
                    scale = _scale_to_canvas(photos[i], size)
                    faces = by_prominence(faces, photos[i].shape)
                    if i in settled:
                        known = [face.box for face in found[i]]
                        found[i] += [f for f in faces if not any(map(f.is_centred_in, known))]
                    elif faces:
                        found[i] = faces
                        if faces[0].side * scale >= SHARP_FACE_PIXELS:
                            settled.add(i)
                    # From this scale on, the photo has little more to show.
                    if (thorough or i not in settled) and scale < 0.7:
                        pending.append(i)
        return found

    def _all_faces(self, photos: Sequence[np.ndarray], size: int) -> list[list[Detection]]:
        canvases, to_photo = [], []
        for photo in photos:
            centre = np.array(photo.shape[1::-1]) / 2
            transform = similarity(0, _scale_to_canvas(photo, size), centre, np.full(2, size / 2))
            canvases.append(warp_photo(photo, transform, size).astype(np.float32))
            to_photo.append(invert(transform))
        rows = self._mtcnn.detect_faces(
            list(never_alone(np.stack(canvases))),
            output_type="numpy",
            box_format="xyxy",
            postprocess=False,
        )
        faces: list[list[Detection]] = [[] for _ in photos]
        # A row is: photo, four box coordinates, confidence, five x, five y.
        for row in rows[rows[:, 0] < len(photos)]:
            index = int(row[0])
            box, points = row[1:5].reshape(2, 2), row[6:16].reshape(2, 5).T
            back = to_photo[index]
            faces[index].append(Detection(move_points(box, back), move_points(points + 0.5, back)))
        return faces


def _scale_to_canvas(photo: np.ndarray, size: int) -> float:
    return (size - 2 * BORDER_PIXELS) / max(photo.shape[:2])


def _stable_sort_by_scores(
    tensor: np.ndarray, scores: np.ndarray, ascending: bool = True
) -> np.ndarray:
    """Clear faces tie at a confidence of 1, and mtcnn's own sort lets the batch break the tie."""
    return tensor[np.argsort(scores if ascending else -scores, kind="stable")]
