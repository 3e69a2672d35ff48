"""Layers that return a loss. They use `keras.ops` alone and compute in float32."""

from typing import Any

# What a stage's `loss` may be: a classifier, and what it is built with beside the number of people
# and the `margin` settings. Classifiers stand here by name, so that settings load without Keras.
_MARGIN = "prn_keras.losses.margin:OrientationTolerantMargin"
LOSSES: dict[str, tuple[str, dict[str, Any]]] = {
    "softmax": ("prn_keras.losses.softmax:SoftmaxLoss", {}),
    "arcface": (_MARGIN, {"difficulty": -1.0}),
    "cosface": (_MARGIN, {"difficulty": 0.0}),
    "adaface": (_MARGIN, {"difficulty": "norm"}),
    "orientation": (_MARGIN, {}),
}
