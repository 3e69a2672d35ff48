"""What a scheduler, a missing peer or a full device does to a run."""

import errno
import fcntl
import json
import os
import signal
import socket
import subprocess

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from seeding import python

import data_tools
import prn_keras
from data_tools import InputError, locks
from data_tools.errors import Interrupted
from prn_keras.toolkit.pretrained.named_models import NAMED_MODELS
from prn_keras.training import trainer
from prn_keras.training.devices import peers
from prn_keras.training.devices.cluster import Cluster, read_cluster
from prn_keras.training.devices.failures import tensorflow_errors
from prn_keras.training.validation import Validation

WRAPPED = """Graph execution error:

Detected at node conv/Conv2D defined at (most recent call last):
  File "step.py", line 7, in replica_step

{}
\t [[{{{{node conv/Conv2D}}}}]]
Hint: If you want to see a list of allocated tensors when OOM happens, add an option.
 [Op:__inference_train_step_1]"""


@pytest.mark.parametrize(
    ("kind", "cause", "expected"),
    [
        (
            "ResourceExhausted",
            "OOM when allocating tensor",
            "^out of memory.*accumulate",
        ),
        ("Internal", "NCCL: unhandled system error", "^TensorFlow failed"),
        ("Unknown", "CUDNN_STATUS_EXECUTION_FAILED", "^TensorFlow failed"),
        ("Aborted", "Collective ops is aborted by: Error invoking NCCL", "^TensorFlow failed"),
        ("Unavailable", "Socket closed", "^lost contact"),
    ],
)
def test_an_error_keeps_its_cause(kind, cause, expected, tmp_path):
    error = getattr(tf.errors, f"{kind}Error")(None, None, WRAPPED.format(cause))
    with pytest.raises(InputError, match=expected) as told, tensorflow_errors(tmp_path, Cluster(2)):
        raise error
    assert (cause in str(told.value), "Graph" in str(told.value), "\n" in str(told.value)) == (
        True,
        False,
        False,
    )


def test_a_worker_says_whom_it_waits_for_and_gives_up(monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        own, absent = (f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b))
    task = {"cluster": {"worker": [own, absent]}, "task": {"type": "worker", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(task))
    monkeypatch.setenv("PRN_WAIT_SECONDS", "0.5")
    with pytest.raises(InputError, match=f"gave up on the worker at {absent} after 0.5 seconds"):
        peers.cluster_resolver(read_cluster(), gpus=0)
    assert f"Waiting for the worker at {absent}" in capsys.readouterr().err


def test_srun_needs_no_tf_config(monkeypatch):
    step = {"JOB_ID": 7, "PROCID": 2, "LOCALID": 0, "STEP_NUM_TASKS": 4, "STEP_NUM_NODES": 2}
    step |= {"STEP_NODELIST": "node[1-2]", "STEP_TASKS_PER_NODE": "2(x2)", "GPUS_ON_NODE": 4}
    for name, value in step.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setattr(peers, "_wait_for", lambda *_: None)  # these nodes are made up
    resolver = peers.cluster_resolver(cluster := read_cluster(), gpus=2)
    hosts = [address.split(":")[0] for address in resolver.cluster_spec().as_dict()["worker"]]
    assert (cluster, resolver.task_id, hosts) == ((4, 2), 2, ["node1"] * 2 + ["node2"] * 2)
    assert peers.own_gpus("abcd", cluster) == ["a", "c"]
    monkeypatch.delenv("SLURM_STEP_NUM_TASKS")  # a batch script itself
    assert read_cluster() == Cluster()


def test_without_flock_a_dead_nodes_lock_is_taken_over(tmp_path, monkeypatch, photos):
    def no_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    holder = """
import sys, socket, pathlib, data_tools.locks as locks
locks.has_flock, locks.LEASE_SECONDS, socket.gethostname = lambda _: False, 0.6, lambda: "another"
with locks.locked(pathlib.Path(sys.argv[1])):
    print(flush=True)
    input()
"""
    monkeypatch.setattr(fcntl, "flock", no_flock)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.6)
    command, people = python(holder, tmp_path / ".lock"), photos
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with pytest.raises(InputError, match=r"another prn command.*\.lock\.lease"):
            data_tools.prepare(people, tmp_path, workers=1)
        process.kill()
    with locks.locked(tmp_path / ".lock", wait=False):
        assert (tmp_path / ".lock.lease").exists()


def test_a_file_system_that_locks_only_directories_has_no_flock(tmp_path, monkeypatch):
    def like_lustre(file, _):
        if not os.path.isdir(file if isinstance(file, int) else file.fileno()):
            raise OSError(errno.ENOSYS, "Function not implemented")

    assert locks.has_flock(tmp_path)
    monkeypatch.setattr(fcntl, "flock", like_lustre)
    assert not locks.has_flock(tmp_path)


def test_a_lock_that_holds_only_within_a_node_keeps_another_node_out(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.6)
    with (
        locks.locked(tmp_path / "a"),
        pytest.raises(locks.Held),
        locks.locked(tmp_path / "a", False),
    ):
        pass


def test_the_address_to_download_by_hand():
    assert NAMED_MODELS["auraface"].file.web_address == (
        "https://huggingface.co/fal/AuraFace-v1/resolve/"
        "af6d057c9b0ec4071d4c49c80e3539258798b609/glintr100.onnx"
    )


@pytest.mark.slow
def test_a_run_that_is_stopped_in_validation_is_scored_plotted_and_resumed(
    prepared, tiny_config, fit, tmp_path, monkeypatch, prn
):
    settings = {"backbone.blocks": [1], "backbone.loss": "orientation", "backbone.epochs": 2}
    config = tiny_config(settings | {"precision": "auto"})
    monkeypatch.setattr(trainer, "has_bfloat16", lambda: False)
    fit("A", whole := tmp_path / "whole", config)
    validate = Validation.run

    def terminated(self, between_batches):
        os.kill(os.getpid(), signal.SIGTERM)
        return validate(self, between_batches)

    with monkeypatch.context() as patch:
        patch.setattr(Validation, "run", terminated)
        with pytest.raises(Interrupted, match="saved at step 4 of the backbone stage"):
            fit("A", broken := tmp_path / "broken", config)
    assert len(pd.read_csv(broken / "metrics.csv")) == 3

    scored = prn("evaluate", "folder", prepared, "--model", broken, "--json")
    assert "at step 4 of the backbone" in scored.err
    assert json.loads(scored.out)["auc"] > 0.5
    assert prn("plot", "gradient-scale", "--run", broken, "--out", tmp_path / "g.png").status == 0

    monkeypatch.setattr(trainer, "has_bfloat16", lambda: True)  # on another node
    fit("A", broken, config)
    assert 'precision = "float32"' in (broken / "config.toml").read_text()
    assert (broken / "metrics.csv").read_text() == (whole / "metrics.csv").read_text()
    for found, expected in zip(
        *(prn_keras.load_model(run).weights for run in (broken, whole)), strict=True
    ):
        np.testing.assert_array_equal(found, expected)
