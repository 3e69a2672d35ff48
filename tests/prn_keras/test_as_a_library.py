"""What a program that imports us may expect."""

import errno
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import prn_keras
from data_tools.faces.face import face_inputs

HOST = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
before = os.fstat(2)
import prn_keras
assert "keras" not in sys.modules
import keras
print(keras.saving.load_model(sys.argv[1] + "/model.keras").name)
with ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda _: prn_keras.Recognizer.load(sys.argv[1]).embed(sys.argv[2]), range(4)))
print(os.path.samestat(before, os.fstat(2)))
"""


@pytest.mark.slow
def test_keras_finds_our_layers_and_stderr_stays_the_hosts(runs, photos):
    done = subprocess.run(
        [sys.executable, "-c", HOST, runs / "B", photos / "s1/1.pgm"],
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["model_b", "True"], done.stderr


def test_the_triplet_losses_take_labels_first_too_and_the_margin_says_how():
    rows, labels = np.random.default_rng(0).normal(size=(6, 4)), np.arange(6) // 2
    for loss in (prn_keras.TripletRatioLoss(), prn_keras.PairwiseLoss()):
        assert (
            float(loss(labels, rows))
            == float(loss(labels[:, None], rows))
            == float(loss(rows, labels))
            > 0
        )
    with pytest.raises(ValueError, match="call it inside the model"):
        prn_keras.OrientationTolerantMargin(3)(labels, rows)


@pytest.mark.slow
def test_the_fit_example_in_the_docs(faces):
    (code,) = re.findall(
        r"```python\n([^`]*model\.fit[^`]*)```",
        (Path(__file__).parents[2] / "docs/python.md").read_text(),
    )
    names = {
        "prn_keras": prn_keras,
        "images": face_inputs(faces[::3])["image"],
        "labels": np.arange(60)[::3] // 10,
    }
    exec(code, names)
    for history in (names["by_triplets"], names["by_margin"]):
        assert history.history["loss"][-1] < history.history["loss"][0]


def test_a_failed_write_names_its_file(runs, photos, tmp_path, refused, monkeypatch):
    def no_space(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", no_space)
    monkeypatch.setattr(shutil, "copyfile", no_space)
    assert "e.npz: No space left" in refused(
        "embed", runs / "A", photos / "s1/1.pgm", "--out", tmp_path / "e.npz"
    )
    assert re.search(
        r"out: .*No space left on device$", refused("export", runs / "A", tmp_path / "out")
    )
    assert not os.listdir(tmp_path)
