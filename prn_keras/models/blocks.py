"""The pieces that the networks share. A.6: every such layer has batch normalisation and ReLU."""

from typing import Any

import keras
from keras import layers

from prn_keras.layers.normalization import batch_normalization

LANDMARKS = 68


def image_input(size: int) -> Any:
    return keras.Input((size, size, 3), name="image")


def landmarks_input() -> Any:
    return keras.Input((LANDMARKS, 2), dtype="float32", name="landmarks")


def dense_block(x: Any, units: int, name: str, relu: bool = True) -> Any:
    x = layers.Dense(units, use_bias=False, name=name)(x)
    x = batch_normalization(name=f"{name}_bn")(x)
    return layers.ReLU(name=f"{name}_relu")(x) if relu else x


def conv_block(
    x: Any, filters: int, size: int, stride: int, name: str, relu: bool = True, gamma: str = "ones"
) -> Any:
    # With a stride, Keras's "same" pads one side more than the other; ResNet pads both alike.
    if stride > 1 and size > 1:
        x = layers.ZeroPadding2D(size // 2, name=f"{name}_pad")(x)
    padding = "same" if stride == 1 else "valid"
    x = layers.Conv2D(
        filters, size, stride, padding, use_bias=False, kernel_initializer="he_normal", name=name
    )(x)
    x = batch_normalization(gamma_initializer=gamma, name=f"{name}_bn")(x)
    return layers.ReLU(name=f"{name}_relu")(x) if relu else x
