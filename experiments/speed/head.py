"""The PRN at the paper's size, against the literal form (batch 16, real landmarks)."""

from argparse import Namespace
from collections.abc import Callable, Iterator

import keras
import numpy as np
import tensorflow as tf

import prn_keras
from speed.literal_relations import LiteralPairwiseRelations
from speed.timing import median_seconds, real_faces

BATCH_SIZE = 16


def measure(args: Namespace) -> Iterator[str]:
    prepared = args.data
    maps = np.random.default_rng(0).random((BATCH_SIZE, 9, 9, 2048), np.float32)
    inputs = [tf.constant(maps), tf.constant(real_faces(prepared, BATCH_SIZE)["landmarks"])]
    fast = prn_keras.build_prn()
    heads = {"fast": fast, "literal": _literal_twin(fast)}
    found, expected = (np.asarray(head(inputs)) for head in heads.values())
    np.testing.assert_allclose(found, expected, atol=1e-4 * expected.max())

    for title, build in (("forward", _forward), ("training step", _training_step)):
        seconds = median_seconds({name: build(head, inputs) for name, head in heads.items()}, 7)
        ours, literal = seconds.values()
        yield f"{title}: {ours:.3f} s against {literal:.3f} s, {literal / ours:.1f}× as fast"


def _literal_twin(prn: keras.Model) -> keras.Model:
    g, literal = prn.get_layer("g"), LiteralPairwiseRelations()
    local_features, _ = prn.get_layer("roi_projection").output
    relation_sum = literal(local_features)
    literal.set_weights(g.get_weights())
    return keras.Model(prn.inputs, keras.Model(g.output, prn.output)(relation_sum))


def _forward(head: keras.Model, inputs: list[tf.Tensor]) -> Callable[[], object]:
    forward = tf.function(lambda x: head(x, training=False), autograph=False)
    return lambda: forward(inputs)


def _training_step(head: keras.Model, inputs: list[tf.Tensor]) -> Callable[[], object]:
    """As in the PRN stage: the map is frozen, so no gradient goes back to it."""
    optimizer, triplet_loss = keras.optimizers.SGD(0.1, 0.9), prn_keras.TripletRatioLoss()
    optimizer.build(head.trainable_variables)
    labels = tf.range(BATCH_SIZE) // 4

    @tf.function(autograph=False)
    def step(x: list[tf.Tensor]) -> None:
        with tf.GradientTape() as tape:
            loss = triplet_loss(tf.math.l2_normalize(head(x, training=True), axis=1), labels)
        optimizer.apply(tape.gradient(loss, head.trainable_variables))

    return lambda: step(inputs)
