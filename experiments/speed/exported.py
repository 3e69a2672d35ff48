"""Reloaded SavedModels at the paper's size, in float32."""

import math
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import prn_keras
from prn_keras.export.saved_model import export_saved_model
from prn_keras.inference.networks import SavedModel
from prn_keras.models.face_model import FaceModel
from speed.timing import median_seconds, real_faces

MATRIX_SIDE = 4096


def measure(args: Namespace) -> Iterator[str]:
    prepared = args.data
    backbone = prn_keras.build_backbone()
    for layer in backbone.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.gamma.assign(np.full(layer.gamma.shape, 0.5))  # some start at 0
    models: dict[str, Callable[..., np.ndarray]] = {}
    for name in "ABC":
        model = getattr(prn_keras, f"build_model_{name.lower()}")(backbone)
        with tempfile.TemporaryDirectory() as folder:
            export_saved_model(FaceModel.from_keras(model), Path(folder))
            models[name] = SavedModel(Path(folder)).embed
    if find_spec("torch"):
        from speed.torch_peer import torch_model_a

        models["PyTorch"] = torch_model_a(backbone, channels_last=False)
        models["PyTorch, channels last"] = torch_model_a(backbone, channels_last=True)
        faces = real_faces(prepared, 2)
        np.testing.assert_allclose(models["PyTorch"](faces), models["A"](faces), atol=1e-5)
    else:
        yield "PyTorch is not installed, so it is left out"

    matrix = tf.random.stateless_uniform((MATRIX_SIDE, MATRIX_SIDE), (0, 0))
    for batch_size, rounds in ((32, 5), (1, 9)):
        faces = real_faces(prepared, batch_size)
        calls = {name: partial(model, faces) for name, model in models.items()}
        seconds = median_seconds({"product": lambda: matrix @ matrix, **calls}, rounds)
        best_rate = 2 * MATRIX_SIDE**3 / seconds.pop("product")
        for name, each in seconds.items():
            ratio = each / seconds["A"]
            yield f"batch {batch_size}, {name}: {each:.3f} s, {ratio:.2f}× A's time"
        rate = _operations(backbone) * batch_size / seconds["A"]
        yield (
            f"batch {batch_size}, A: {rate / 1e9:.0f} GFLOP/s, {rate / best_rate:.0%} of the "
            f"{best_rate / 1e9:.0f} of a large matrix product in TensorFlow"
        )


def _operations(backbone: keras.Model) -> int:
    return sum(
        2 * math.prod(layer.kernel.shape) * math.prod(layer.output.shape[1:3])
        for layer in backbone.layers
        if isinstance(layer, keras.layers.Conv2D)
    )
