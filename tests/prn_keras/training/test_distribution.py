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
import tomli_w

import prn_keras
from data_tools import InputError
from prn_keras.training.devices.cluster import Cluster, read_cluster

SETTINGS = {"jitter": 1, "backbone.blocks": [1], "prn.depth": 1, "margin.difficulty": "blend"}
for stage in ("backbone", "identity_state", "prn", "fusion"):
    SETTINGS |= {f"{stage}.optimizer": "sgd", f"{stage}.learning_rate": 0.001}


@pytest.fixture
def start(prepared, tmp_path):
    processes = []

    def launch(model, config, *options, **environment):
        if not (tmp_path / "config.toml").exists():
            (tmp_path / "config.toml").write_text(tomli_w.dumps(config.model_dump()))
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


def finish(process):
    messages = process.communicate(timeout=600)[1]
    assert process.returncode == 0, messages
    return messages


def assert_alike(one, many):
    metrics = [pd.read_csv(run / "metrics.csv") for run in (one, many)]
    pd.testing.assert_frame_equal(
        *(m[["stage", "step", "loss", "triplet"]] for m in metrics), rtol=1e-3
    )
    for file in one.rglob("*.keras"):
        models = [prn_keras.load_model(run / file.relative_to(one)) for run in (one, many)]
        for expected, found in zip(*(model.get_weights() for model in models), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-3, atol=2e-5)


@pytest.mark.slow
def test_every_stage_on_four_devices_equals_one(prepared, tiny_config, tmp_path, start, fit):
    config = tiny_config(SETTINGS | {"max_steps": 1, "fusion.loss": "orientation"})
    four = start("C", config, "--devices", "4")
    fit("C", tmp_path / "one", config)
    # Progress alone, with none of TensorFlow's noise.
    stages = {line.split(":")[0] for line in finish(four).splitlines()}
    assert stages == {"backbone", "identity_state", "prn", "fusion"}
    assert_alike(tmp_path / "one", tmp_path / "many")


@pytest.mark.slow
def test_two_workers_equal_one_and_resume_after_one_is_lost(
    prepared, tiny_config, tmp_path, start, fit
):
    config = tiny_config(SETTINGS | {"max_steps": 1})

    def start_both():
        with ExitStack() as stack:
            sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "ab"]
            cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in sockets]}
        tasks = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in range(2)]
        return [start("B", config, TF_CONFIG=json.dumps(task)) for task in tasks]

    chief, worker = start_both()
    while chief.poll() is None and not list(tmp_path.glob("many/checkpoints/0*.npz")):
        time.sleep(0.01)
    worker.kill()
    last_line = chief.communicate(timeout=600)[1].splitlines()[-1]
    assert (chief.returncode, "start them all again" in last_line) == (1, True), last_line

    again = start_both()
    fit("B", tmp_path / "one", config)
    assert all("Resuming from step" in finish(process) for process in again)
    assert_alike(tmp_path / "one", tmp_path / "many")


def test_tf_config(monkeypatch):
    machines = {"worker": ["b:1", "c:1"], "chief": ["a:1"]}
    monkeypatch.setenv(
        "TF_CONFIG", json.dumps({"cluster": machines, "task": {"type": "worker", "index": 0}})
    )
    assert read_cluster() == Cluster(workers=3, worker=1)
    assert read_cluster().share_of(12) == slice(4, 8)
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": machines}))
    with pytest.raises(InputError, match="TF_CONFIG must look like"):
        read_cluster()
