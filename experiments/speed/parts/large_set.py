"""Prepared sets of 300,000 and 3,000,000 rows, each of 8,630 people."""

import sqlite3
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import cv2
from timing import PRN, median_seconds, peak_gigabytes

import prn_keras
from data_tools import PreparedSet
from data_tools.prepared.store import DATABASE
from data_tools.prepared.writer import SetWriter
from parts.pipeline import STEPS, reader
from prn_keras.training.data.batches import Batches

PEOPLE, STEPS_WATCHED = 8630, 20


def measure(args: Namespace) -> Iterator[str]:
    prepared = args.data
    config, readers = prn_keras.load_config("paper"), {}
    with ExitStack() as stack:
        for rows in (300_000, 3_000_000):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            _repeat_a_face(prepared, folder, rows)
            seconds, gigabytes = _start_training(folder)
            yield f"{rows:,}: the first step at {seconds:.0f} s, and {gigabytes:.2f} GB"
            batches = Batches(stack.enter_context(PreparedSet(folder)), config.recipe)
            stream = stack.enter_context(closing(batches.ahead("backbone", range(10**9))))
            readers[f"{rows:,}"] = reader(stream)
        for name, seconds in median_seconds(readers, 9).items():
            yield f"{name}: {STEPS * config.recipe.batch_size / seconds:,.0f} faces/s"


def _repeat_a_face(prepared: Path, folder: Path, rows: int) -> None:
    with PreparedSet(prepared) as stored:
        (face,), preparation = stored.faces(stored.index().ids[:1]), stored.preparation
    small = cv2.imencode(".jpg", face.image, [cv2.IMWRITE_JPEG_QUALITY, 1])[1].tobytes()
    with closing(sqlite3.connect(folder / DATABASE)) as db:
        writer = SetWriter(db, folder, preparation)
        db.execute(
            """WITH RECURSIVE n(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n LIMIT :rows)
               INSERT INTO faces SELECT id, printf('n%06d/%07d.jpg', id * :people / :rows, id),
               printf('n%06d', id * :people / :rows), 1, 0, 0, 0 FROM n""",
            {"rows": rows, "people": PEOPLE},
        )
        crop = face.five_points.tobytes(), face.landmarks.tobytes(), small
        db.execute("INSERT INTO crops SELECT id, ?, ?, ? FROM faces", crop)
        writer.commit(finished=True)


def _start_training(folder: Path) -> tuple[float, float]:
    """The seconds until `prn train` has taken a step, and its peak memory some steps later."""
    metrics, start = folder / "run/metrics.csv", time.perf_counter()
    command = [*PRN, "train", "--model=A", "--preset=demo", f"--data={folder}"]
    with subprocess.Popen([*command, f"--out={metrics.parent}"], stderr=subprocess.PIPE) as process:

        def wait_for(steps: int) -> float:
            while not metrics.exists() or metrics.read_text().count("\n") <= steps:
                if process.poll() is not None:
                    raise SystemExit(process.communicate()[1].decode())
                time.sleep(0.05)
            return time.perf_counter() - start

        seconds = wait_for(1)
        wait_for(STEPS_WATCHED)
        gigabytes = peak_gigabytes(process)
        process.kill()
    return seconds, gigabytes
