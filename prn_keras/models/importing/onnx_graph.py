"""An ONNX file's network as Keras layers, and as ONNX Runtime runs it."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError
from onnx.reference import ReferenceEvaluator

from data_tools.errors import InputError
from prn_keras.models.importing.onnx_operators import OPERATORS, Node, Unsupported, onnx_shape


class OnnxNetwork:
    """`shape` is that of one input, channels last, with None where the file leaves it free."""

    def __init__(self, file: Path) -> None:
        try:
            self._model = onnx.load(file, format="protobuf")
        except (DecodeError, onnx.checker.ValidationError) as error:
            raise InputError("not a whole ONNX file") from error
        graph = self._model.graph
        if not (graph.node and self._model.opset_import):
            raise InputError("not a whole ONNX file")
        self._constants = {
            each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer
        }
        inputs = [each for each in graph.input if each.name not in self._constants]
        if (len(inputs), len(graph.output)) != (1, 1):
            raise InputError(
                f"not a face embedder: {len(inputs)} inputs and {len(graph.output)} outputs"
            )
        sides = [side.dim_value or None for side in inputs[0].type.tensor_type.shape.dim] or [None]
        self._input, self._batch, self.shape = (
            inputs[0].name,
            sides[0] or 1,
            (*sides[2:], *sides[1:2]),
        )

    def rebuild(self, image: Any) -> tuple[dict[str, Any], Any]:
        """Every tensor by its name, and the output."""
        graph, values = self._model.graph, {"": None, self._input: image, **self._constants}
        for number, proto in enumerate(graph.node):
            name = re.sub(r"\W+", "_", f"{number}_{proto.name or proto.op_type}").strip("_")
            attributes = {a.name: onnx.helper.get_attribute_value(a) for a in proto.attribute}
            node = Node(name, attributes, partial(self._on_constants, proto))
            try:
                values[proto.output[0]] = _apply(
                    proto.op_type, node, [values[n] for n in proto.input]
                )
            except (
                Unsupported,
                ValueError,
                TypeError,
                KeyError,
                AttributeError,
                RuntimeError,
            ) as error:
                cause = (
                    error if isinstance(error, Unsupported) else "has a form that is not supported"
                )
                raise InputError(
                    f"the operator {proto.op_type} {cause} (at {proto.output[0]})"
                ) from error
        tensors = {name: x for name, x in values.items() if keras.backend.is_keras_tensor(x)}
        return tensors, values[graph.output[0].name]

    def run(self, images: np.ndarray) -> np.ndarray:
        """A face at a time, as a file may have fixed its batch size."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        try:
            session = onnxruntime.InferenceSession(self._model.SerializeToString(), options)
            each = (x[None].repeat(self._batch, axis=0) for x in images.transpose(0, 3, 1, 2))
            return np.stack([session.run(None, {self._input: x})[0][0].ravel() for x in each])
        except Exception as error:  # its exceptions have no common class
            raise InputError(f"ONNX Runtime cannot run it: {str(error).splitlines()[0]}") from error

    def _on_constants(self, proto: onnx.NodeProto, *inputs: Any) -> np.ndarray:
        """By onnx's own NumPy code, so nothing from the file is run."""
        names, unknown = [name for name in proto.input if name], onnx.TypeProto()
        ends = (
            [onnx.helper.make_value_info(n, unknown) for n in side]
            for side in (names, proto.output)
        )
        graph = onnx.helper.make_graph([proto], "one node", next(ends), next(ends))
        opsets = {each.domain: each.version for each in self._model.opset_import}
        feeds = dict(zip(proto.input, inputs, strict=True))
        return np.asarray(next(iter(ReferenceEvaluator(graph, opsets).run(None, feeds))))


# What PyTorch uses to work out a shape while the batch size is free.
ON_CONSTANTS = {
    "Constant",
    "ConstantOfShape",
    "Equal",
    "Gather",
    "Shape",
    "Slice",
    "Transpose",
    "Where",
}


def _apply(operator: str, node: Node, inputs: list[Any]) -> Any:
    if operator == "Shape" and keras.backend.is_keras_tensor(inputs[0]):
        inputs = [np.zeros(onnx_shape(inputs[0]), np.float32)]
    if not any(map(keras.backend.is_keras_tensor, inputs)) and operator in {
        *ON_CONSTANTS,
        *OPERATORS,
    }:
        return node.on_constants(*inputs)
    if operator not in OPERATORS:
        raise Unsupported("is not supported")
    return OPERATORS[operator](node, *inputs)
