"""Worker processes that use one core each, and end with their parent."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

import cv2
import loky

from data_tools.environment import silence_libraries

# One thread a worker, and the GPUs left to the networks that need them.
WORKER_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
}


@contextmanager
def worker_pool(workers: int) -> Iterator[Executor | None]:
    """A pool, or None for a lone worker, which would only add its start, and inside a pool."""
    if workers <= 1 or multiprocessing.current_process().daemon:
        yield None
        return
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
    )
    try:
        yield pool
    except loky.BrokenProcessPool as error:
        raise ChildProcessError("a worker was killed, perhaps for memory; use fewer") from error
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # the parent answers them, and may save first
        signal.signal(stop, signal.SIG_IGN)
    cv2.setNumThreads(1)
    silence_libraries()

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
