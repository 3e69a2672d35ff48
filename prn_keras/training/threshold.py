"""The decision threshold that is stored with a model."""

import numpy as np

from data_tools.progress import note
from prn_keras.evaluation.metrics import distance_matrix
from prn_keras.saved_model import SavedModel
from prn_keras.training.batches import Batches

FALSE_ACCEPT_RATE = 0.01
MOST_FACES = 500


def calibrate(model: SavedModel, batches: Batches) -> float | None:
    """The squared distance below which 1% of the pairs of different people's validation faces fall.

    None when there are too few such pairs to tell.
    """
    held_out = [
        (model.embed_arrays(batch["image"], batch["landmarks"]), batch["labels"])
        for batch in batches.validation(MOST_FACES, images=True)
    ]
    if not held_out:
        return None
    embeddings, labels = (np.concatenate(column) for column in zip(*held_out, strict=True))
    if not (np.isfinite(embeddings).all() and embeddings.any(axis=1).all()):
        note("Some embeddings are zero or not finite: train for longer, or at a lower rate")
        return None
    impostors = np.sort(distance_matrix(embeddings, embeddings)[labels[:, None] < labels])
    accepted = int(FALSE_ACCEPT_RATE * len(impostors))
    return float(impostors[accepted - 1 : accepted + 1].mean()) if accepted else None
