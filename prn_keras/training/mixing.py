"""Choosing the weight of `Mix`, on faces that neither branch has fitted."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from data_tools.progress import note
from prn_keras.evaluation.metrics import Roc
from prn_keras.inference.distances import distance_matrix, unit_rows
from prn_keras.models.face_model import FaceModel
from prn_keras.training.data.batches import Batches

WEIGHTS = np.arange(21) / 20
MOST_PROBES, MOST_OF_A_STRANGER = 1000, 14


class Branches(NamedTuple):
    """Each face's unit global feature and PRN's output, its number, and its person."""

    global_rows: np.ndarray
    relational: np.ndarray
    faces: np.ndarray
    labels: np.ndarray

    def distances(self, other: Self) -> np.ndarray:
        """(2, these faces, the other's): by each branch."""
        return np.stack(
            [
                distance_matrix(ours, theirs)
                for ours, theirs in zip(self[:2], other[:2], strict=True)
            ]
        )


def choose_mix(
    model: FaceModel, batches: Batches, most_weight: float
) -> tuple[float, float | None]:
    """Sets the weight. Returns it, and the share of validation faces nearest their own person."""
    forward = tf.function(
        partial(model, until="relational"), autograph=False, reduce_retracing=True
    )

    def branches(faces: np.ndarray) -> Branches:
        outputs = [forward(batch) for batch in batches.as_stored(faces)]
        first, second = (
            unit_rows(np.concatenate([x[name] for x in outputs]))
            for name in ("global", "relational")
        )
        return Branches(first, second, faces[: len(first)], batches.labels[faces[: len(first)]])

    weight, accuracy = 0.0, None
    if len(unseen_views := batches.validation_faces[:MOST_PROBES]):
        theirs = batches.training_faces[
            np.isin(batches.labels[batches.training_faces], batches.labels[unseen_views])
        ]
        views = branches(unseen_views), branches(batches.some_of_each(theirs, 4))
        weight = _best_weight(*views, most_weight)
    if len(batches.strangers_faces):
        strangers = branches(batches.some_of_each(batches.strangers_faces, MOST_OF_A_STRANGER))
        weight = _best_weight(strangers, strangers, most_weight)
    elif not len(unseen_views):
        note(
            "No face is held out to choose the PRN's weight by, so it is 0; raise validation_share"
        )
    if len(unseen_views):
        nearest = np.tensordot([1 - weight, weight], views[0].distances(views[1]), 1).argmin(axis=1)
        accuracy = float(np.mean(views[1].labels[nearest] == views[0].labels))
    model.parts["fusion"].get_layer("mix").weight.assign(weight)
    return weight, accuracy


def _best_weight(probes: Branches, others: Branches, most: float) -> float:
    """The least weight whose error is near the lowest: in doubt, the model stays nearer A."""
    distances, same = probes.distances(others), probes.labels[:, None] == others.labels
    genuine, impostors = (
        distances[:, same & (probes.faces[:, None] != others.faces)],
        distances[:, ~same],
    )
    if not (genuine.size and impostors.size and np.isfinite(distances).all()):
        return 0.0
    weights = WEIGHTS[most >= WEIGHTS]
    curves = (
        Roc.from_distances(mix @ genuine, [mix @ impostors]) for mix in np.c_[1 - weights, weights]
    )
    errors = np.array([1 - (roc.auc or 0) for roc in curves])
    return float(weights[np.argmax(errors <= errors.min() + 0.1 * (errors[0] - errors.min()))])
