from types import SimpleNamespace

import pytest
import tensorflow as tf

from data_tools import InputError
from prn_keras.training.devices import peers, slurm
from prn_keras.training.devices.cluster import read_cluster
from prn_keras.training.dry_run import timing


@pytest.mark.parametrize(
    ("listed", "hosts"),
    [
        ("node[9-10]", "node9 node10"),
        ("gpu[08-10,12],login", "gpu08 gpu09 gpu10 gpu12 login"),
        ("r[1-2]n[1,3]", "r1n1 r1n3 r2n1 r2n3"),
    ],
)
def test_hosts_keep_slurms_order(listed, hosts):
    assert slurm.host_names(listed) == hosts.split()


@pytest.fixture
def task(monkeypatch):
    """Makes this process one of two tasks on node9, or the one on node10."""

    def become(number, node):
        step = {"JOB_ID": 7, "STEP_NUM_TASKS": 3, "STEP_NUM_NODES": 2, "GPUS_ON_NODE": 2}
        step |= {"STEP_NODELIST": "node[9-10]", "STEP_TASKS_PER_NODE": "2,1"}
        own = {"PROCID": number, "NODEID": node, "LOCALID": number % 2}
        for name, value in (step | own).items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))

    return become


def test_uneven_tasks_get_their_own_addresses_and_gpus(task):
    for number, node, gpus in ((0, 0, ["a"]), (1, 0, ["b"]), (2, 1, ["a"])):
        task(number, node)
        assert slurm.task_addresses()[number].startswith(f"node{9 + node}:")
        assert peers.own_gpus("ab", read_cluster()) == gpus


def test_tasks_that_are_dealt_round_the_nodes_are_refused(task):
    task(1, node=1)
    with pytest.raises(InputError, match="--distribution=block"):
        slurm.task_addresses()


def test_the_plan_measures_only_this_workers_gpus(monkeypatch):
    """TensorFlow lists every worker's logical devices, but knows only its own ones' memory."""
    own = {"GPU:0": {"peak": 3}, "GPU:1": {"peak": 5}}
    names = [f"/job:worker/task:{task}/device:{gpu}" for task in (0, 1) for gpu in own]
    logical = [SimpleNamespace(name=name) for name in names]
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda _: logical)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: list(own))
    monkeypatch.setattr(tf.config.experimental, "reset_memory_stats", own.__getitem__)
    monkeypatch.setattr(tf.config.experimental, "get_memory_info", own.__getitem__)
    with timing._peak_memory() as peaks:
        pass
    assert peaks == [3, 5]
