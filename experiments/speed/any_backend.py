"""The paper's sizes under the Keras backend that KERAS_BACKEND names, on its own device."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import keras
import numpy as np

import prn_keras
from speed.literal_relations import literal_twin
from speed.timing import median_seconds, real_faces

BATCH_SIZE = 32  # the paper's, on each of its four GPUs


def measure(args: Namespace) -> Iterator[str]:
    faces, labels = real_faces(args.data, BATCH_SIZE), np.arange(BATCH_SIZE) // 4
    image, landmarks = map(keras.ops.convert_to_tensor, (faces["image"], faces["landmarks"]))
    backbone = prn_keras.build_backbone()
    calls = {}
    for name in "ABC":
        model = getattr(prn_keras, f"build_model_{name.lower()}")(backbone)
        model.compile(jit_compile=False)  # the number of pairs depends on the faces
        calls[name] = partial(model.predict_on_batch, image if name == "A" else [image, landmarks])
    seconds = median_seconds(calls, 9)
    for name, each in seconds.items():
        yield f"{name}: {BATCH_SIZE / each:,.0f} faces/s, {each / seconds['A']:.2f}× A's time"

    maps = np.random.default_rng(0).random((BATCH_SIZE, 9, 9, 2048), np.float32)
    inputs = [keras.ops.convert_to_tensor(maps), landmarks]
    heads = {"ours": (prn := prn_keras.build_prn()), "literal": literal_twin(prn)}
    for head in heads.values():
        head.compile("sgd", loss=prn_keras.TripletRatioLoss(), jit_compile=False)
    found, expected = (head.predict_on_batch(inputs) for head in heads.values())
    difference = np.abs(found - expected).max() / expected.max()
    yield f"the PRN differs from the literal form by {difference:.0e} of its largest output"
    steps = {name: partial(head.train_on_batch, inputs, labels) for name, head in heads.items()}
    ours, literal = median_seconds(steps, 9).values()
    yield f"its training step: {ours:.4f} s against {literal:.4f} s, {literal / ours:.1f}× as fast"
