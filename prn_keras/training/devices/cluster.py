"""This process's place among the workers that `TF_CONFIG` names, or that `srun` started."""

import json
import os
from typing import Any, NamedTuple

import numpy as np

from data_tools.errors import InputError

JOBS = ("chief", "worker")  # in the order in which workers are numbered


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
    """`TF_CONFIG` wins over Slurm. A batch script that doesn't use `srun` is one worker."""
    try:
        if not (described := tf_config()):
            tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS") or 1)
            return Cluster(tasks, int(os.environ["SLURM_PROCID"])) if tasks > 1 else Cluster()
        machines, task = described["cluster"], described["task"]
        places = [(job, n) for job in JOBS for n in range(len(machines.get(job, [])))]
        return Cluster(len(places), places.index((task["type"], int(task["index"]))))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            'TF_CONFIG must look like {"cluster": {"worker": ["host1:2222", "host2:2222"]}, '
            '"task": {"type": "worker", "index": 0}}'
        ) from error


def tf_config() -> dict[str, Any]:
    return json.loads(os.environ.get("TF_CONFIG") or "{}")
