"""Writing a model as a TensorFlow SavedModel. docs/formats.md lists its signatures."""

from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from prn_keras.export.folding import fold_batch_norm
from prn_keras.export.lstm import hoist_lstm_inputs
from prn_keras.models.face_models import MODEL_BUILDERS
from prn_keras.saved_model import SIGNATURES

Outputs = dict[str, tf.Tensor]


def for_inference(model: keras.Model, *, stock_lstms: bool = False) -> keras.Model:
    """The same embeddings, sooner, and on any machine."""
    for layer in model._flatten_layers():
        if hasattr(layer, "use_cudnn"):
            layer.use_cudnn = False  # a cuDNN op would tie the export to a GPU (keras#18504)
    parts = {layer.name: layer for layer in model.layers if isinstance(layer, keras.Model)}
    parts["backbone"] = fold_batch_norm(parts["backbone"])
    if "identity_state" in parts and not stock_lstms:
        parts["identity_state"] = hoist_lstm_inputs(parts["identity_state"])
    return MODEL_BUILDERS[model.name[-1].upper()](**parts)


def input_specs(model: keras.Model) -> list[tf.TensorSpec]:
    return [tf.TensorSpec(x.shape, tf.float32, x.name) for x in model.inputs]


def serving_function(model: keras.Model) -> Any:
    def embedding(*inputs: tf.Tensor) -> Outputs:
        return {"embedding": model(list(inputs) if len(inputs) > 1 else inputs[0], training=False)}

    return tf.function(embedding, input_specs(model), autograph=False)


def export_saved_model(model: keras.Model, folder: Path) -> None:
    model = for_inference(model)
    signatures = {SIGNATURES["embedding"]: serving_function(model)}
    if len(model.inputs) > 1:
        signatures |= _relation_signatures(model)
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    tf.saved_model.save(module, str(folder), signatures)


def _relation_signatures(model: keras.Model) -> dict[str, Any]:
    """The PRN's output alone, and the model in two halves, cut at the sum of Eq. 2."""
    parts = {layer.name: layer for layer in model.layers}
    prn, g = parts["prn"], parts["prn"].get_layer("g")
    f = keras.Model(g.output, prn.output)

    @tf.function(input_signature=input_specs(model), autograph=False)
    def prn_inputs(image: tf.Tensor, landmarks: tf.Tensor) -> list[tf.Tensor]:
        inputs = [parts["backbone"](image, training=False), landmarks]
        if "identity_state" in parts:
            inputs.append(parts["identity_state"](inputs, training=False))
        return inputs

    def relational(image: tf.Tensor, landmarks: tf.Tensor) -> Outputs:
        output = prn(prn_inputs(image, landmarks), training=False)
        return {"embedding": tf.math.l2_normalize(output, axis=1)}

    def relations(image: tf.Tensor, landmarks: tf.Tensor) -> Outputs:
        feature_map, _, *state = prn_inputs(image, landmarks)
        local, cells = prn.get_layer("roi_projection")(feature_map, landmarks)
        face, i, j, weighted = g.relations(local, cells, *state, training=False)
        named = {"face": face, "first": i, "second": j, "relations": weighted}
        return named | {"cells": cells, "feature_map": feature_map}

    def from_sum(feature_map: tf.Tensor, relation_sum: tf.Tensor) -> Outputs:
        fused = parts["fusion"]([feature_map, f(relation_sum, training=False)], training=False)
        return {"embedding": tf.math.l2_normalize(fused, axis=1)}

    halves = [
        tf.TensorSpec(parts["backbone"].output_shape, name="feature_map"),
        tf.TensorSpec((None, g.units), name="relation_sum"),
    ]
    return {
        "relational": tf.function(relational, input_specs(model), autograph=False),
        "relations": tf.function(relations, input_specs(model), autograph=False),
        "from_sum": tf.function(from_sum, halves, autograph=False),
    }
