"""The end of a run: its SavedModel, with a description and a decision threshold."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from data_tools.faces.preparation import CHOICES
from data_tools.progress import note
from prn_keras.export.saved_model import export_saved_model
from prn_keras.inference.distances import distance_matrix, threshold_at_far
from prn_keras.inference.networks import SavedModel
from prn_keras.models.face_model import FaceModel
from prn_keras.models.walking import named_variables, set_precision, set_trainable
from prn_keras.runs.description import write_description
from prn_keras.runs.folder import KERAS_FILE, MODEL_DESCRIPTION, RUN_FILE, SAVED_MODEL
from prn_keras.training.data.batches import Batches
from prn_keras.training.saving.checkpoints import Checkpoints

FALSE_ACCEPT_RATE = 0.01
MOST_FACES = 500


def save_keras(model: FaceModel, out: Path) -> None:
    """In float32, with nothing left frozen."""
    set_precision(model.parts.values(), "float32")
    set_trainable(whole := model.as_keras(), True)
    whole.save(out / KERAS_FILE)


def export_run(
    model: FaceModel,
    out: Path,
    run: dict[str, Any],
    threshold: Callable[[Path], dict],
) -> None:
    """`threshold` is given the SavedModel, and returns the description's fields for it."""
    folder = out / SAVED_MODEL
    export_saved_model(model, folder)
    fields = {name: run[name] for name in ("model", *CHOICES, "size", "mix_weight") if name in run}
    fields |= {"fingerprint": _fingerprint(model, fields)}
    write_description(folder / MODEL_DESCRIPTION, fields)  # it is a whole model from here on
    write_description(folder / MODEL_DESCRIPTION, fields | threshold(folder))
    write_description(
        out / RUN_FILE, run | {"fingerprint": fields["fingerprint"], "finished": True}
    )
    Checkpoints(out).remove()


def _fingerprint(model: FaceModel, fields: dict[str, Any]) -> str:
    """Of all that decides an embedding: the weights, and how faces are made."""
    digest = hashlib.sha256(json.dumps(fields).encode())
    for name, variable in sorted(named_variables(model.parts).items()):
        digest.update(variable.numpy().tobytes() if "seed" not in name else b"")
    return digest.hexdigest()[:16]


def choose_threshold(batches: Batches, saved_model: Path) -> dict[str, Any]:
    """The squared distance that accepts 1% of the pairs of different people's validation faces.

    Training faces make up the number where those pairs are too few to tell.
    """
    faces, origin = batches.validation_faces[:MOST_FACES], "validation faces"
    labels = batches.labels[faces]
    if np.sum(labels[:, None] < labels) * FALSE_ACCEPT_RATE < 1:
        others = np.random.default_rng(0).permutation(batches.training_faces)
        faces, origin = np.r_[faces, others][:MOST_FACES], "training faces"

    model = SavedModel(saved_model)
    loaded = list(batches.as_stored(faces, images=True))
    rows = np.concatenate([model.embed(batch) for batch in loaded])
    labels = np.concatenate([batch["labels"] for batch in loaded])
    threshold = None
    if not (np.isfinite(rows).all() and rows.any(axis=1).all()):
        note("Some embeddings are zero or not finite: train for longer, or at a lower rate")
    elif len(impostors := distance_matrix(rows, rows)[labels[:, None] < labels]):
        threshold = threshold_at_far([impostors], len(impostors), FALSE_ACCEPT_RATE)
    return {"threshold": threshold, "threshold_far": FALSE_ACCEPT_RATE, "threshold_from": origin}
