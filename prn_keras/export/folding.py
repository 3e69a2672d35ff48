"""Folding batch normalisation into the convolutions before it, for faster inference."""

from collections import Counter
from typing import Any

import keras
import numpy as np
from keras import layers


def fold_batch_norm(backbone: keras.Model) -> keras.Model:
    """The same function at inference. The layers that aren't folded are shared with `backbone`."""
    norm_after = _foldable(backbone)
    if not norm_after:
        return backbone
    dropped = {norm.name for norm in norm_after.values()}

    def clone(layer: keras.Layer) -> keras.Layer:
        if layer.name not in norm_after:
            return layer
        changes = {"use_bias": True, "kernel_initializer": "zeros"}
        return layers.Conv2D.from_config(layer.get_config() | changes)

    def call(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        return args[0] if layer.name in dropped else layer(*args, **kwargs)

    folded = keras.models.clone_model(backbone, clone_function=clone, call_function=call)
    for name, norm in norm_after.items():
        conv = backbone.get_layer(name)
        gamma, beta, bias = (
            default if weight is None else weight.numpy().astype(np.float64)
            for weight, default in ((norm.gamma, 1), (norm.beta, 0), (conv.bias, 0))
        )
        scale = gamma / np.sqrt(norm.moving_variance.numpy().astype(np.float64) + norm.epsilon)
        shift = beta + (bias - norm.moving_mean.numpy()) * scale
        folded.get_layer(name).set_weights([conv.kernel.numpy() * scale, shift])
    return folded


def _foldable(backbone: keras.Model) -> dict[str, layers.BatchNormalization]:
    """By the name of each linear convolution whose output goes to one normalisation alone."""
    uses = Counter(id(x) for layer in backbone.layers[1:] for x in keras.tree.flatten(layer.input))
    convolutions = {
        id(layer.output): layer.name
        for layer in backbone.layers
        if type(layer) is layers.Conv2D and layer.activation is keras.activations.linear
    }
    return {
        convolutions[id(layer.input)]: layer
        for layer in backbone.layers
        if isinstance(layer, layers.BatchNormalization)
        and id(layer.input) in convolutions
        and uses[id(layer.input)] == 1
    }
