"""The README's commands from --photos to a model, against `prn embed` on the same photos."""

import os
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from timing import PRN, run_watched

from prn_keras.workflows.inputs import as_run

MODEL = "mobilefacenet"


def measure(args: Namespace) -> Iterator[str]:
    imported = as_run(MODEL)  # made once a machine, so it is not timed
    commands = {
        "adapt": ["adapt", MODEL, args.photos],
        "train": ["train", "--model", "C", "--init", MODEL, "--data", args.photos],
    }
    with tempfile.TemporaryDirectory() as scratch:
        embed = run_watched([*PRN, "embed", MODEL, args.photos, "--out", f"{scratch}/e.npz"])[0]
        yield f"embed: {embed:.0f} s"
        for name, command in commands.items():
            # A cache with the downloads and no prepared set, so that each starts from the photos.
            ours, cache = imported.parents[1], Path(scratch, f"{name}-cache")
            shutil.copytree(ours, cache / ours.name, ignore=shutil.ignore_patterns("prepared"))
            with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(cache)):
                seconds, memory, _ = run_watched([*PRN, *command, "--out", Path(scratch, name)])
            yield f"{name}: {seconds:.0f} s, {memory:,.0f} MB, {seconds / embed:.1f}× embed's time"
