"""A strategy needs a process of its own. Rounding grows with every step, so a stage takes one."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from seeding import SEED, python

import prn_keras
from data_tools import InputError
from prn_keras.layers.normalization import batch_normalization
from prn_keras.runs.presets import store_config
from prn_keras.training.devices.cluster import Cluster, read_cluster
from prn_keras.training.devices.statistics import training_clone
from prn_keras.training.devices.strategy import about_devices

SETTINGS = {"jitter": 1, "backbone.blocks": [1], "prn.depth": 1}
for stage in ("backbone", "identity_state", "prn"):
    SETTINGS |= {f"{stage}.optimizer": "sgd", f"{stage}.learning_rate": 0.001}
BLENDED = {"fusion.loss": "orientation", "margin.difficulty": "blend", "fusion.optimizer": "sgd"}


@pytest.fixture
def start(prepared, tmp_path):
    processes = []

    def launch(model, config, *options, **environment):
        if not (tmp_path / "config.toml").exists():
            store_config(config, tmp_path)
        command = [sys.executable, "-m", "prn_keras", "train", "--model", model, "--data", prepared]
        command += ["--out", tmp_path / "many", "--config", tmp_path / "config.toml", *options]
        processes.append(
            subprocess.Popen(
                command, env=os.environ | environment, stderr=subprocess.PIPE, text=True
            )
        )
        return processes[-1]

    yield launch
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def exact_statistics(monkeypatch):
    """On a CPU the fused kernel of one device keeps three or four digits, by its threads."""

    def unfused(x, scale, offset, epsilon):
        mean, variance = tf.nn.moments(x, [0, 1, 2])
        count = tf.cast(tf.size(x) // x.shape[-1], tf.float32)
        y = tf.nn.batch_normalization(x, mean, variance, offset, scale, epsilon)
        return y, mean, variance * count / (count - 1)

    monkeypatch.setattr(tf.compat.v1.nn, "fused_batch_norm", unfused)


def two_workers(devices):
    """Their environments."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "ab"]
        cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in sockets]}
    tasks = ({"cluster": cluster, "task": {"type": "worker", "index": n}} for n in (0, 1))
    return [{"TF_CONFIG": json.dumps(task)} | devices(1, n, 2) for n, task in enumerate(tasks)]


def finish(process):
    messages = process.communicate(timeout=600)[1]
    assert process.returncode == 0, messages
    return messages


def assert_alike(one, many):
    metrics = [pd.read_csv(run / "metrics.csv") for run in (one, many)]
    pd.testing.assert_frame_equal(
        *(m[["stage", "step", "loss", "triplet"]] for m in metrics), rtol=5e-3
    )
    for file in one.rglob("*.keras"):
        models = [prn_keras.load_model(run / file.relative_to(one)) for run in (one, many)]
        for expected, found in zip(*(model.get_weights() for model in models), strict=True):
            scale = max(1, np.abs(expected).max())  # rounding goes by the largest of a sum's terms
            np.testing.assert_allclose(found, expected, rtol=2e-3, atol=3e-4 * scale)


@pytest.mark.slow
@pytest.mark.usefixtures("exact_statistics")
def test_every_stage_on_four_devices_equals_one(tiny_config, tmp_path, start, fit, devices):
    config = tiny_config(SETTINGS | BLENDED | {"max_steps": 1}, dense=True)
    four = start("C", config, "--devices", "4", **devices(4))
    fit("C", tmp_path / "one", config)
    # Progress alone, with none of TensorFlow's noise.
    where, *lines = finish(four).splitlines()
    assert where.endswith(", as 4 replicas, in float32")
    stages = {line.split(":")[0] for line in lines} - {"Validating"}  # which shows if it is slow
    assert stages == {"backbone", "identity_state", "prn", "fusion"}
    assert_alike(tmp_path / "one", tmp_path / "many")


@pytest.mark.slow
@pytest.mark.usefixtures("exact_statistics")
def test_two_workers_equal_one_and_resume_after_one_is_lost(
    prepared, tiny_config, tmp_path, start, devices
):
    config = tiny_config(SETTINGS | {"max_steps": 1})

    def start_both():
        return [start("B", config, **task) for task in two_workers(devices)]

    chief, worker = start_both()
    while chief.poll() is None and not list(tmp_path.glob("many/checkpoints/0*.npz")):
        time.sleep(0.01)
    worker.kill()
    last_line = chief.communicate(timeout=600)[1].splitlines()[-1]
    assert (chief.returncode, "start them all again" in last_line) == (1, True), last_line

    again = start_both()
    prn_keras.train("B", prepared, tmp_path / "one", config, devices=1)
    assert all("Resuming from step" in finish(process) for process in again)
    assert_alike(tmp_path / "one", tmp_path / "many")


OVERFLOWS = """
import json, sys, prn_keras, keras, tensorflow as tf
from prn_keras.runs.settings import StageRecipe
from prn_keras.training.devices.cluster import read_cluster
from prn_keras.training.devices.strategy import strategy_for
from prn_keras.training.optimizers import build_optimizer

strategy = strategy_for(int(sys.argv[1]), read_cluster())
with strategy.scope():
    weight = keras.Variable([0.0])
    optimizer = build_optimizer(StageRecipe(learning_rate=1), [weight], "float16")

def step(faulty):
    here = (context := tf.distribute.get_replica_context()).replica_id_in_sync_group
    gradient = tf.where(tf.equal(here, faulty), [float("inf")], optimizer.scale_loss(1.0))
    optimizer.apply([context.all_reduce("sum", gradient)], [weight])

run = tf.function(lambda faulty: strategy.run(step, (faulty,)))
for faulty in range(strategy.num_replicas_in_sync + 1):  # and at last none
    run(tf.constant(faulty))
    print(json.dumps([weight.numpy().item(), optimizer.dynamic_scale.numpy().item()]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(("workers", "each"), [(1, 4), (2, 1)])
def test_an_overflow_on_any_replica_skips_the_step_on_all(workers, each, devices):
    command, replicas = python(OVERFLOWS, each), workers * each
    with ExitStack() as stack:
        processes = [
            subprocess.Popen(command, env=os.environ | task, stdout=subprocess.PIPE)
            for task in (two_workers(devices) if workers > 1 else [devices(each)])
        ]
        for process in processes:
            stack.callback(process.kill)
        for process in processes:
            found = list(map(json.loads, process.communicate(timeout=300)[0].splitlines()))
            skipped = [[0, 2.0 ** (14 - n)] for n in range(replicas)]
            assert found == [*skipped, [-replicas, skipped[-1][1]]]


REAL_STEPS = """
import json, sys, prn_keras, numpy as np, tensorflow as tf
from unittest import mock
from tensorflow.python.distribute.cross_device_utils import CollectiveKeys
from data_tools import PreparedSet
from prn_keras.models.walking import every_layer, set_precision
from prn_keras.training import building
from prn_keras.training.stage import Stage
from prn_keras.training.step import TrainStep
from prn_keras.training.data.batches import Batches
from prn_keras.training.devices.cluster import Cluster
from prn_keras.training.devices.strategy import strategy_for

settings = {"backbone.blocks": [1], "batch_size": 8, "precision": "float16", "seed": SEED}
config = prn_keras.load_config("demo", None, settings)
strategy = strategy_for(2, Cluster())
with strategy.scope():
    model = building.build_face_model("A", building.new_backbone(config, 140), config)
    set_precision(model.parts.values(), "float16")
    stage = Stage("backbone", model, config, 6)
step, optimizer = TrainStep(stage, strategy), stage.optimizer
with PreparedSet(sys.argv[1]) as prepared:
    batch = Batches(prepared, config.recipe).training("backbone", 0)

context, moved = tf.distribute.ReplicaContext, []
with mock.patch.object(context, "all_reduce", autospec=True, side_effect=context.all_reduce) as spy:
    for scale in (2.0**30, 16.0):  # the first is too much for float16
        optimizer.dynamic_scale.assign(scale)
        before = [v.numpy() for v in stage.variables]
        step(batch, 0.0, False)
        change = sum(np.abs(v.numpy() - b).sum() for v, b in zip(stage.variables, before))
        moved.append([bool(change > 0), float(optimizer.dynamic_scale.numpy()) / scale])
copies = [strategy.experimental_local_results(v.value) for v in stage.variables]
agree = all(np.isfinite(a).all() and np.array_equal(a, b) for a, b in copies)
norms = sum(hasattr(layer, "moving_mean") for _, layer in every_layer(model.backbone.network))
draw = CollectiveKeys.get_instance_key
with mock.patch.object(CollectiveKeys, draw.__name__, autospec=True, side_effect=draw) as keys:
    step(batch)
print(json.dumps([moved, agree, norms, spy.call_count // 2, keys.call_count]))
"""


@pytest.mark.slow
def test_a_real_float16_step_that_overflows_is_skipped_on_both_devices(prepared, devices):
    done = subprocess.run(
        python(REAL_STEPS, prepared), env=os.environ | devices(2), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    moved, agree, norms, all_reduces, new_keys = json.loads(done.stdout)
    assert moved == [[False, 0.5], [True, 1]]
    assert agree
    assert new_keys == 0  # TensorFlow would keep a record of each for ever
    assert all_reduces == 2 * norms + 1  # each way for a normalisation, and one for the gradients


def test_an_unused_nvidia_card_is_mentioned(monkeypatch, tmp_path):
    monkeypatch.setattr("prn_keras.training.devices.strategy.NVIDIA_SIGNS", [tmp_path])
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    for visible, lines in (("0", 2), ("-1", 1)):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert len(about_devices(tf.distribute.get_strategy(), Cluster(), "float32")) == lines


@pytest.mark.parametrize("shape", [(6, 5), (6, 3, 3, 5)])
def test_our_batch_statistics_are_kerass(shape):
    x, found = tf.random.stateless_normal(shape, (SEED, 0), 1, 2), []
    for is_ours in (False, True):
        (norm := batch_normalization()).build(shape)
        norm.gamma.assign(np.arange(5))
        layer = training_clone(norm) if is_ours else norm
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, training=True) ** 3
            frozen = layer(x)
        found.append([y, frozen, *tape.gradient(y, [x, norm.gamma]), *norm.get_weights()])
    for theirs, ours in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


def test_synchronised_statistics_leave_a_map_in_its_own_precision():
    shape = (6, 3, 3, 5)
    (norm := batch_normalization(dtype="mixed_bfloat16", synchronized=True)).build(shape)
    layer = training_clone(norm)

    @tf.function(autograph=False)
    def both_ways(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, training=True)
        return y, tape.gradient(y, x)

    graph = both_ways.get_concrete_function(tf.TensorSpec(shape, tf.bfloat16)).graph
    tensors = [tensor for op in graph.get_operations() for tensor in op.outputs]
    assert {tensor.dtype for tensor in tensors if tensor.shape == shape} == {tf.bfloat16}


@pytest.mark.slow
def test_xla_takes_the_same_steps(fit, tiny_config, tmp_path):
    for xla in (False, True):
        fit("A", tmp_path / str(xla), tiny_config(SETTINGS | {"max_steps": 2, "backbone.xla": xla}))
    assert_alike(tmp_path / "False", tmp_path / "True")


def test_tf_config(monkeypatch):
    machines = {"worker": ["b:1", "c:1"], "chief": ["a:1"]}
    monkeypatch.setenv(
        "TF_CONFIG", json.dumps({"cluster": machines, "task": {"type": "worker", "index": 0}})
    )
    assert read_cluster() == Cluster(workers=3, worker=1)
    assert read_cluster().share_of(12, replicas=3).tolist() == [1, 4, 7, 10]
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": machines}))
    with pytest.raises(InputError, match="TF_CONFIG must look like"):
        read_cluster()
