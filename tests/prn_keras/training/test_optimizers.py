import keras
import numpy as np
import pytest
import tensorflow as tf

from prn_keras.runs.settings import StageRecipe
from prn_keras.training.optimizers import build_optimizer, learning_rates


def test_the_rate_drops_tenfold_at_half_and_three_quarters():
    rates = [learning_rates(StageRecipe(), 100)(step) for step in (0, 49, 50, 74, 75, 99)]
    assert rates == pytest.approx([0.1, 0.1, 0.01, 0.01, 0.001, 0.001])


def test_cosine_with_warm_up():
    settings = StageRecipe(schedule="cosine", warmup=0.1, learning_rate=1)
    rates = [learning_rates(settings, 100)(step) for step in (0, 50, 99)]
    assert rates == pytest.approx([0.1, 0.5, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "momentum", "kernel_after"),
    # SGD: v₁ = 0.5, w₁ = 0.95, v₂ = 0.9·0.5 + 0.5·0.95. AdamW shrinks by rate × decay each step.
    [("sgd", 0.9, 0.95 - 0.1 * (0.45 + 0.475)), ("sgd", 0, 0.95**2), ("adamw", 0.9, 0.95**2)],
)
def test_weight_decay_shrinks_kernels_alone(name, momentum, kernel_after):
    settings = StageRecipe(optimizer=name, momentum=momentum, weight_decay=0.5)
    variables = [keras.Variable(np.ones(shape, "float32")) for shape in ((1, 1), (1,))]
    optimizer = build_optimizer(settings, variables)
    for _ in range(2):
        with tf.GradientTape() as tape:
            loss = 0 * tf.reduce_sum(variables[0] + variables[1])
        optimizer.apply(tape.gradient(loss, variables), variables)
    assert [v.numpy().item() for v in variables] == pytest.approx([kernel_after, 1])
