"""Converting a model to ONNX."""

import os

import tf2onnx

from prn_keras.export.saved_model import for_inference, serving_function
from prn_keras.models.face_model import FaceModel

OPSET = 17


def as_onnx(model: FaceModel) -> bytes:
    model = for_inference(model, stock_lstms=True)  # which the converter recognises
    # Otherwise each of its optimisers works on a copy of every weight.
    os.environ.setdefault("TF2ONNX_CATCH_ERRORS", "false")
    serve = serving_function(model)
    graph, _ = tf2onnx.convert.from_function(serve, serve.input_signature, OPSET)
    for value in (*graph.graph.input, *graph.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    return graph.SerializeToString()
