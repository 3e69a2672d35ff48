"""Writes ghost_keras2.h5 beside it: GhostFaceNet's kinds of layer, nested and untrained.

It needs tf_keras, which is Keras 2 and which the project does not. The file was made with 2.22.0.
Its attributes `image` and `embedding` hold a small input, and what Keras 2 makes of it once each
pixel is repeated to fill 112×112.
"""

from pathlib import Path

import h5py
import numpy as np
import tf_keras as keras
from tf_keras import layers


def ghost_network():
    image = keras.Input((112, 112, 3))
    x = layers.Conv2D(4, 5, 4, "same", activation="hard_sigmoid", name="stem/conv")(image)
    x = layers.PReLU(shared_axes=[1, 2])(layers.BatchNormalization()(x))
    x = layers.Concatenate()([x, layers.DepthwiseConv2D(3, padding="same")(x)])
    gate = layers.Reshape((1, 1, 8))(layers.GlobalAveragePooling2D()(x))
    gate = layers.Activation("hard_sigmoid")(layers.Conv2D(8, 1)(gate))
    x = layers.SeparableConv2D(8, 4, 4)(layers.Multiply()([x, gate]))
    steps = [keras.Model(image, x, name="base"), layers.DepthwiseConv2D(7), layers.Flatten()]
    outer = keras.Input((112, 112, 3))
    x = keras.Sequential(steps)(outer)
    return keras.Model(outer, layers.Activation("linear", dtype="float32", name="embedding")(x))


if __name__ == "__main__":
    rng, file = np.random.default_rng(0), Path(__file__).with_name("ghost_keras2.h5")
    network = ghost_network()
    for weight in network.trainable_weights:
        weight.assign(rng.normal(0, 0.4, weight.shape))
    image = rng.random((1, 14, 14, 3), "float32")
    embedding = network(image.repeat(8, axis=1).repeat(8, axis=2)).numpy()

    keras.mixed_precision.set_global_policy("mixed_float16")  # as the published files have it
    saved = ghost_network()
    saved.set_weights(network.get_weights())
    saved.save(file)
    with h5py.File(file, "r+") as opened:
        opened.attrs.update(image=image, embedding=embedding)
