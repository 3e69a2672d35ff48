"""The first step of the `paper` backbone on four logical devices. Run it as the only part."""

import time
from argparse import Namespace
from collections.abc import Iterator
from unittest import mock

import tensorflow as tf

import prn_keras
from prn_keras.training.start import Start
from speed.stepping import backbone_step


def measure(args: Namespace) -> Iterator[str]:
    config, context = (
        prn_keras.load_config("paper", None, {"batch_size": 4}),
        tf.distribute.ReplicaContext,
    )
    counted = mock.patch.object(
        context, "all_reduce", autospec=True, side_effect=context.all_reduce
    )
    with backbone_step(args.data, config, 4, Start()) as (step, batches, _), counted as all_reduce:
        start = time.perf_counter()
        step(batches.training("backbone", 0))
        seconds = time.perf_counter() - start
    yield f"{all_reduce.call_count // 4} all-reduces, for 104 batch normalisations; {seconds:.0f} s"
