"""The ONNX operators of convolutional face networks, as trainable Keras layers.

A map is channels-first in ONNX and channels-last here. Constants arrive as NumPy arrays.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers, ops

from prn_keras.layers.normalization import MOMENTUM
from prn_keras.models.blocks import safe_stride

FAR_BELOW = -1e4  # any activation, and within float16's range


class Unsupported(Exception):
    """The operator is known, but not in this form."""


class Node(NamedTuple):
    """`on_constants` runs the node as ONNX defines it."""

    name: str
    attributes: dict[str, Any]
    on_constants: Callable[..., np.ndarray]


def onnx_shape(x: Any) -> tuple[int, ...]:
    """For one face."""
    return (1, x.shape[-1], *x.shape[1:-1])


def _conv(node: Node, x: Any, kernel: np.ndarray, bias: np.ndarray | None = None) -> Any:
    groups, window = node.attributes.get("group", 1), kernel.shape[2:]
    x, padding = _padded(node, x, window)
    x, strides = safe_stride(x, window, node.attributes.get("strides", 1))
    options = {
        "strides": strides,
        "padding": padding,
        "use_bias": bias is not None,
        "name": node.name,
    }
    options["dilation_rate"] = node.attributes.get("dilations", 1)
    kernel = kernel.transpose(2, 3, 1, 0)
    if groups == x.shape[-1] > 1:
        kernel = kernel.reshape(*window, groups, -1)
        layer = layers.DepthwiseConv2D(window, depth_multiplier=kernel.shape[-1], **options)
    else:
        layer = layers.Conv2D(kernel.shape[-1], window, groups=groups, **options)
    return _call(layer, x, kernel, bias)


def _dense(node: Node, x: Any, kernel: np.ndarray, bias: np.ndarray | None = None) -> Any:
    if node.attributes.get("transA") or len(x.shape) != 2:
        raise Unsupported("must multiply one vector for each face")
    kernel = node.attributes.get("alpha", 1) * (
        kernel.T if node.attributes.get("transB") else kernel
    )
    bias = None if bias is None else node.attributes.get("beta", 1) * bias.ravel()
    layer = layers.Dense(kernel.shape[1], use_bias=bias is not None, name=node.name)
    return _call(layer, x, kernel, bias)


def _batch_norm(node: Node, x: Any, *weights: np.ndarray) -> Any:
    epsilon = node.attributes.get("epsilon", 1e-5)
    layer = layers.BatchNormalization(momentum=MOMENTUM, epsilon=epsilon, name=node.name)
    return _call(layer, x, *weights)


def _prelu(node: Node, x: Any, slope: np.ndarray) -> Any:
    shared = [1, 2] if len(x.shape) == 4 else None
    slopes = _per_channel(slope, x).reshape((1, 1, -1) if shared else -1)
    return _call(layers.PReLU(shared_axes=shared, name=node.name), x, slopes)


def _clip(node: Node, x: Any, low: Any = None, high: Any = None) -> Any:
    low = node.attributes.get("min", -1e38) if low is None else low.item()
    high = node.attributes.get("max", 1e38) if high is None else high.item()
    return layers.ReLU(high, name=node.name)(x) if low == 0 else ops.clip(x, low, high)


def _hard_sigmoid(node: Node, x: Any) -> Any:
    line = layers.Rescaling(node.attributes.get("alpha", 0.2), node.attributes.get("beta", 0.5))
    return layers.ReLU(1.0, name=node.name)(line(x))


def _pool(kind: type, fill: float, node: Node, x: Any) -> Any:
    window, strides = node.attributes["kernel_shape"], node.attributes.get("strides", 1)
    return kind(window, strides, name=node.name)(_padded(node, x, window, fill)[0])


def _reduce_mean(node: Node, x: Any, axes: Any = None) -> Any:
    if {axis % 4 for axis in node.attributes.get("axes", () if axes is None else axes)} != {2, 3}:
        raise Unsupported("must average over rows and columns")
    keep = bool(node.attributes.get("keepdims", 1))
    return layers.GlobalAveragePooling2D(keepdims=keep, name=node.name)(x)


def _arithmetic(operation: Callable, node: Node, *sides: Any) -> Any:
    """Of two tensors, or of one and a constant, which makes it a straight line."""
    if len(tensors := [side for side in sides if not isinstance(side, np.ndarray)]) == 2:
        return operation(*sides)
    (x,) = tensors
    if operation is operator.truediv and x is sides[1]:
        raise Unsupported("must not divide a constant by a tensor")
    at_0, at_1 = (
        operation(*(at if side is x else _per_channel(side, x) for side in sides)) for at in (0, 1)
    )
    return layers.Rescaling((at_1 - at_0).tolist(), at_0.tolist(), name=node.name)(x)


def _reshape(node: Node, x: Any, *constants: np.ndarray) -> Any:
    """Between maps and vectors, worked out for a batch of one."""
    _, *shape = node.on_constants(np.zeros(onnx_shape(x), np.float32), *constants).shape
    if shape[:1] != [math.prod(x.shape[1:])] or len(shape) not in (1, 3):
        raise Unsupported("must give one vector for each face")
    if len(x.shape) == 4 and shape[0] > x.shape[-1]:
        x = layers.Permute((3, 1, 2))(x)
    return layers.Reshape(shape[::-1], name=node.name)(x)


def _concat(node: Node, *tensors: Any) -> Any:
    if node.attributes["axis"] % len(tensors[0].shape) != 1:
        raise Unsupported("must join channels")
    return layers.Concatenate(name=node.name)(list(tensors))


def _pad(node: Node, x: Any, pads: Any = None, value: Any = None) -> Any:
    before, after = np.reshape(node.attributes.get("pads", pads), (2, -1)).tolist()
    if (
        node.attributes.get("mode", b"constant") != b"constant"
        or any(before[:2] + after[:2])
        or value
    ):
        raise Unsupported("must add rows and columns of zeros")
    return layers.ZeroPadding2D(tuple(zip(before[2:], after[2:], strict=True)), name=node.name)(x)


def _plain(kind: type, **options: Any) -> Callable:
    return lambda node, x: kind(**options, name=node.name)(x)


OPERATORS: dict[str, Callable] = {
    "Conv": _conv,
    "Gemm": _dense,
    "MatMul": _dense,
    "BatchNormalization": _batch_norm,
    "Relu": _plain(layers.ReLU),
    "PRelu": _prelu,
    "LeakyRelu": lambda node, x: layers.LeakyReLU(node.attributes.get("alpha", 0.01))(x),
    "Clip": _clip,
    "Sigmoid": _plain(layers.Activation, activation="sigmoid"),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": _plain(layers.Activation, activation="hard_silu"),
    "MaxPool": partial(_pool, layers.MaxPooling2D, FAR_BELOW),
    "AveragePool": partial(_pool, layers.AveragePooling2D, 0.0),
    "GlobalAveragePool": _plain(layers.GlobalAveragePooling2D, keepdims=True),
    "ReduceMean": _reduce_mean,
    "Add": partial(_arithmetic, operator.add),
    "Sub": partial(_arithmetic, operator.sub),
    "Mul": partial(_arithmetic, operator.mul),
    "Div": partial(_arithmetic, operator.truediv),
    "Concat": _concat,
    "Pad": _pad,
    "ReduceL2": lambda node, x, *axes: ops.norm(x, axis=-1, keepdims=True),
    "LpNormalization": _plain(layers.UnitNormalization),
    "Reshape": lambda node, x, shape: _reshape(node, x, np.r_[np.minimum(shape[0], 1), shape[1:]]),
    **dict.fromkeys(["Flatten", "Squeeze", "Unsqueeze"], _reshape),
    # Expand only spells out what broadcasting does anyway.
    **dict.fromkeys(["Identity", "Dropout", "Cast", "Expand"], lambda node, x, *unused: x),
}


def _call(layer: keras.Layer, x: Any, *weights: np.ndarray | None) -> Any:
    output = layer(x)
    layer.set_weights([weight for weight in weights if weight is not None])
    return output


def _per_channel(constant: np.ndarray, x: Any) -> np.ndarray:
    if constant.size not in (1, x.shape[-1]):
        raise Unsupported("must have one number, or one for each channel")
    return np.broadcast_to(constant.ravel(), x.shape[-1]).astype(np.float64)


def _padded(
    node: Node, x: Any, window: Sequence[int], fill: float | None = None
) -> tuple[Any, str]:
    """The padded map, and what is left to a convolution's own padding. A pool gives its `fill`."""
    size, stride = np.array(x.shape[1:3]), np.array(node.attributes.get("strides", (1, 1)))
    reach = (np.array(window) - 1) * node.attributes.get("dilations", 1) + 1
    total = np.maximum((-(-size // stride) - 1) * stride + reach - size, 0)
    same = np.array([total // 2, total - total // 2])
    automatic = {b"SAME_UPPER": same, b"SAME_LOWER": same[::-1]}
    pads = np.reshape(node.attributes.get("pads", [0] * 4), (2, 2))
    pads = automatic.get(node.attributes.get("auto_pad", b""), pads)
    if node.attributes.get("ceil_mode"):
        pads[1] += (reach - size - pads.sum(axis=0)) % stride
    if not pads.any():
        return x, "valid"
    if fill is None and (pads == same).all():
        return x, "same"
    rows, columns = map(tuple, pads.T.tolist())
    if fill:
        return ops.pad(x, [(0, 0), rows, columns, (0, 0)], constant_values=fill), "valid"
    return layers.ZeroPadding2D((rows, columns))(x), "valid"
