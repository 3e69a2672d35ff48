"""This process's place among the machines that `TF_CONFIG` names."""

import json
import os
from typing import NamedTuple

import numpy as np

from data_tools.errors import InputError


class Cluster(NamedTuple):
    """Worker 0 is the chief, which alone writes the run."""

    workers: int = 1
    worker: int = 0

    @property
    def is_chief(self) -> bool:
        return self.worker == 0

    def share_of(self, batch_size: int, replicas: int) -> np.ndarray:
        """The places in a batch of this worker's faces, replica after replica.

        A person's faces lie side by side in a batch, and are dealt out like cards. Each replica
        then sees as many people as it can, which its own batch statistics need.
        """
        hands = np.arange(batch_size).reshape(-1, replicas).T
        return np.split(hands.ravel(), self.workers)[self.worker]


def read_cluster() -> Cluster:
    try:
        if not (described := json.loads(os.environ.get("TF_CONFIG") or "{}")):
            return Cluster()
        machines, task = described["cluster"], described["task"]
        tasks = [(job, n) for job in ("chief", "worker") for n in range(len(machines.get(job, [])))]
        return Cluster(len(tasks), tasks.index((task["type"], int(task["index"]))))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            'TF_CONFIG must look like {"cluster": {"worker": ["host1:2222", "host2:2222"]}, '
            '"task": {"type": "worker", "index": 0}}'
        ) from error
