"""Converting a model to ONNX."""

import math
import os
from collections.abc import Mapping
from typing import Any

import keras
import onnx
import tensorflow as tf
import tf2onnx

from prn_keras.export.saved_model import for_inference, specs_of
from prn_keras.models.face_model import FaceModel

OPSET = 17
# The converter holds some thirty copies of each weight that it sees. So those with more numbers
# than this pass through it as inputs, and get their values afterwards.
LARGE = 2**18


def as_onnx(model: FaceModel) -> bytes:
    # Keras's own LSTM becomes ONNX's, but only if the converter sees its weights.
    stock_lstms = not (model.identity_state and _large_weights(model.identity_state))
    model = for_inference(model, stock_lstms=stock_lstms)
    large = {f"weight_{n}": w for n, w in enumerate(_large_weights(*model.parts.values()))}
    serve = _serving_function(model, large)
    os.environ.setdefault("TF2ONNX_CATCH_ERRORS", "false")  # or each optimiser copies the graph
    converted, _ = tf2onnx.convert.from_function(serve, serve.input_signature, OPSET)

    graph = converted.graph
    del graph.input[len(model.inputs()) :]
    graph.initializer.extend(onnx.numpy_helper.from_array(w.numpy(), n) for n, w in large.items())
    for value in (*graph.input, *graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    return converted.SerializeToString()


def _large_weights(*networks: keras.Model) -> list[keras.Variable]:
    return [w for network in networks for w in network.weights if math.prod(w.shape) > LARGE]


def _serving_function(model: FaceModel, given: Mapping[str, keras.Variable]) -> Any:
    """Its arguments are the model's inputs, and then a value for each weight in `given`."""
    inputs = model.inputs()

    def serve(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        with keras.StatelessScope(list(zip(given.values(), tensors[len(inputs) :], strict=True))):
            return {"embedding": model(dict(zip(inputs, tensors, strict=False)))["embedding"]}

    weights = [tf.TensorSpec(w.shape, tf.float32, name) for name, w in given.items()]
    return tf.function(serve, specs_of(inputs) + weights, autograph=False)
