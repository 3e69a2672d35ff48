"""What a run keeps of a stage trained with a margin: the layer, and where its faces ended up."""

import math
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from data_tools.writing import written_aside
from prn_keras.export.checking import write_errors
from prn_keras.losses.margin import OrientationTolerantMargin
from prn_keras.runs.folder import MARGINS
from prn_keras.training.data.batches import Batches
from prn_keras.training.step import Stage

FACES = 500


def record_margin(stage: Stage, batches: Batches, out: Path) -> None:
    margin = stage.classifier
    if type(margin) is not OrientationTolerantMargin:
        return

    features = keras.Input(margin.centres.shape[:1], name="features")
    labels, pose = keras.Input((), dtype="int32", name="labels"), keras.Input((3,), name="pose")
    model = keras.Model([features, labels, pose], margin(features, labels, pose))
    with written_aside(out / MARGINS / f"{stage.name}.keras") as aside, write_errors():
        model.save(aside)

    def place(batch: dict[str, tf.Tensor]) -> tf.Tensor:
        features = stage.embed(batch)
        cosine = tf.gather(margin.scores(features), batch["labels"], batch_dims=1)
        theta = tf.acos(tf.clip_by_value(cosine, -1, 1)) * (180 / math.pi)
        return tf.stack([theta, margin.difficulty_indicator(features, batch["pose"])], axis=1)

    steps = range(math.ceil(FACES / batches.recipe.batch_size))[: batches.recipe.max_steps]
    places = np.concatenate([place(batches.training(stage.name, step)) for step in steps])
    with written_aside(out / MARGINS / f"{stage.name}.csv") as aside:
        np.savetxt(aside, places, "%.4f", ",", header="theta,xi", comments="")
