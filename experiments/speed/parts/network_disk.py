"""Reading batches with 1 ms added to each read, as on a network disk. It needs a C compiler."""

import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import prn_keras
from data_tools import PreparedSet
from parts.pipeline import STEPS, reader
from prn_keras.training.data import batches

SLOW_READS = """
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>
ssize_t pread64(int file, void *to, size_t count, off64_t at) {
    usleep(1000);
    return syscall(SYS_pread64, file, to, count, at);
}
"""


def measure(args: Namespace) -> Iterator[str]:
    rates = []
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "slow.so")
        compiling = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", str(library)]
        subprocess.run(compiling, input=SLOW_READS, text=True, check=True)
        slowed = os.environ | {"LD_PRELOAD": str(library), "PYTHONPATH": os.pathsep.join(sys.path)}
        for readers in (1, batches.READERS):
            command = [sys.executable, "-m", __name__, str(args.data), str(readers)]
            rates.append(float(subprocess.check_output(command, env=slowed)))
    alone, ours = rates
    yield f"{ours:,.0f} faces/s, {ours / alone:.1f}× the {alone:,.0f} of one connection"


if __name__ == "__main__":
    batches.READERS, recipe = int(sys.argv[2]), prn_keras.load_config("paper").recipe
    with PreparedSet(sys.argv[1]) as prepared:
        source = batches.Batches(prepared, recipe)
        with closing(source.ahead("backbone", range(10**9))) as stream:
            next(stream)
            started = time.perf_counter()
            reader(stream)()
            print(STEPS * recipe.batch_size / (time.perf_counter() - started))
