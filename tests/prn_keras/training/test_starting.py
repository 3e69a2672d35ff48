"""--init, and --backbone on an imported model."""

import os
import signal
from contextlib import contextmanager
from functools import partial
from unittest import mock

import face_graphs
import numpy as np
import pandas as pd
import pooch
import pytest
import tensorflow as tf
from seeding import SEED

import data_tools
import prn_keras
from data_tools.errors import Interrupted
from data_tools.faces.face import face_inputs
from prn_keras.models import STAGES
from prn_keras.models.loading import load_face_model
from prn_keras.models.walking import named_variables
from prn_keras.runs.people import seen_people
from prn_keras.runs.presets import stored_config
from prn_keras.runs.start import Start
from prn_keras.training.building import starting_model
from prn_keras.training.data.caching import frozen_part
from prn_keras.training.saving.logs import Logs

STILL = {f"{stage}.learning_rate": 1e-12 for stage in STAGES["C"][:3]} | {"max_steps": 1}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    prn_keras.import_model(
        face_graphs.mobilefacenet(folder / "m.onnx"), folder / "run", input="unit"
    )
    return folder / "run"


@pytest.fixture(scope="module")
def arcface(photos, tmp_path_factory):
    data_tools.prepare(
        photos, folder := tmp_path_factory.mktemp("arcface"), align="arcface", workers=1
    )
    return folder


def trained_weights(model):
    return {
        n: v.numpy()
        for n, v in named_variables(model.parts).items()
        if "moving" not in n and "seed" not in n
    }


@pytest.mark.slow
def test_every_part_starts_from_the_runs_weights_and_its_classifier_from_the_means(
    runs, fit, tmp_path
):
    still = STILL | {"fusion.learning_rate": 1e-12, "max_steps": 4, "batch_size": 16}
    config = prn_keras.load_config("demo", None, still | {"seed": SEED})
    before, after = (
        trained_weights(load_face_model(runs / "B")),
        trained_weights(fit("C", tmp_path, config, init=runs / "B")),
    )
    first = after.pop("prn/g/dense/0/kernel")
    np.testing.assert_allclose(
        first, np.pad(before.pop("prn/g/dense/0/kernel"), ((0, 32), (0, 0))), atol=1e-6
    )
    for name in before:
        np.testing.assert_allclose(after[name], before[name], atol=1e-6)
    accuracy = pd.read_csv(tmp_path / "metrics.csv").groupby("stage", sort=False).accuracy.mean()
    assert accuracy.index.tolist() == list(STAGES["C"])
    assert accuracy["backbone"] > 0.4  # a random classifier gets a sixth
    assert stored_config(tmp_path).architecture.prn.units == 16


@pytest.mark.parametrize(("model", "preset"), [("B", "cpu"), ("C", "paper")])
def test_under_any_preset_a_run_starts_as_the_model_it_inherits(runs, faces, model, preset):
    start = Start.of(None, runs / model)
    config, _ = start.inherited(model, prn_keras.load_config(preset, None, {"region": 3}))
    inputs = face_inputs(faces[:2])
    ours, theirs = starting_model(start.run, config, start), load_face_model(runs / model)
    np.testing.assert_array_equal(ours(inputs)["embedding"], theirs(inputs)["embedding"])


@contextmanager
def stopped_at_the_second_step():
    write = Logs.write

    def write_and_stop(self, row):
        write(self, row)
        if row["step"] == 2:
            os.kill(os.getpid(), signal.SIGTERM)

    with mock.patch.object(Logs, "write", write_and_stop), pytest.raises(Interrupted):
        yield


@pytest.mark.slow
def test_a_resumed_tuning_is_pulled_back_to_where_it_first_began(imported, arcface, fit, tmp_path):
    config = prn_keras.load_config("finetune", None, {"batch_size": 16, "max_steps": 4})
    config = config.changed({"backbone.pull_back": 0.25})
    tune = partial(fit, "A", data=arcface, init=imported)
    free = trained_weights(tune(tmp_path / "free", config.changed({"backbone.pull_back": 0})))
    with stopped_at_the_second_step():
        tune(tmp_path / "pulled", config)
    pulled = trained_weights(tune(tmp_path / "pulled", config))
    start = trained_weights(load_face_model(imported))
    assert max(np.abs(free[name] - start[name]).max() for name in start) > 1e-4
    for name in start:
        np.testing.assert_allclose(pulled[name], 0.75 * free[name] + 0.25 * start[name], atol=1e-6)


@pytest.mark.slow
def test_caches_change_no_loss_of_a_tuning(imported, arcface, fit, tmp_path, capfd):
    settings = {"batch_size": 16, "max_steps": 4, "mirror": False, "backbone.hold_frontal": 3000}
    config, losses = prn_keras.load_config("finetune", None, settings), []
    for gigabytes, caches in ((1, 2), (0, 0)):
        out = tmp_path / str(gigabytes)
        fit("B", out, config.changed({"cache_gb": gigabytes}), data=arcface, init=imported)
        assert capfd.readouterr().err.count("Caching: 0/") == caches
        losses.append(pd.read_csv(out / "metrics.csv")[["loss", "classification"]])
    assert (losses[0].loss - losses[0].classification)[3] > 0.01  # faces are being held
    pd.testing.assert_frame_equal(*losses, rtol=5e-3)


@pytest.mark.slow
def test_an_imported_model_is_tuned_stopped_carried_on_and_given_a_prn(
    imported, arcface, fit, tmp_path
):
    config = prn_keras.load_config("finetune", None, {"batch_size": 16})
    with stopped_at_the_second_step():
        fit("A", tmp_path / "stopped", config, data=arcface, init=imported)
    before = trained_weights(load_face_model(imported))
    with np.load(max(tmp_path.glob("stopped/checkpoints/*.npz"))) as saved:
        tuned = {name: saved[name] for name in before}
    moved = [not np.array_equal(tuned[name], before[name]) for name in before]
    assert (moved[0], moved[-1], moved == sorted(moved)) == (False, True, True)

    config = config.changed(STILL | {"prn.units": 8})
    prn_keras.train("B", arcface, tmp_path / "B", config, init=tmp_path / "stopped", devices=1)
    after = trained_weights(load_face_model(tmp_path / "B"))
    for name in tuned:
        np.testing.assert_allclose(after[name], tuned[name], atol=1e-6)

    assert [seen_people(tmp_path / "B", [name]) for name in ("s1", "Zed")] == [1, None]

    prn_keras.write_report([imported, tmp_path / "B"], tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert page.count(pooch.file_hash(str(imported.with_name("m.onnx")))) == 2
    assert "backbone.blocks" not in page
    assert str(imported.parent) not in page
    assert str(tmp_path) not in page


def test_what_would_do_nothing_is_refused_with_the_flag_to_use(
    runs, imported, prepared, tmp_path, refused
):
    def train(*args, model="B"):
        return refused(
            "train", "--model", model, "--data", prepared, "--out", tmp_path / "run", *args
        )

    assert "use --init" in train("--backbone", runs / "A", model="A")
    assert "use --init" in train("--backbone", runs / "A", "--set", "backbone.epochs=12")
    assert "prn.units has no effect" in train("--init", runs / "B", "--set", "prn.units=3")
    assert "region has no effect" in train("--init", runs / "B", "--set", "region=3")
    assert "on the mix" in train("--preset", "demo", "--set", "fusion.epochs=1")
    assert "on the mix" in train(
        "--preset", "paper", "--init", runs / "C", "--set", "fusion.loss=arcface"
    )
    (file := tmp_path / "mine.toml").write_text("fusion.epochs = 1")
    assert "on the mix" in train("--config", file)
    assert "no effect on model B" in train("--set", "identity_state.cells=3")
    assert "not both" in train("--init", runs / "A", "--backbone", runs / "A")
    assert "give one with --init" in train("--preset", "finetune")
    assert "`prn import`" in train("--init", imported.with_name("m.onnx"))
    assert "needs --align arcface" in train("--init", imported)
    assert "has 3 block groups" in train(
        "--init", runs / "A", "--devices", 1, "--set", "backbone.frozen_stages=-4"
    )
    assert not (tmp_path / "run").exists()


def test_cached_early_maps_give_the_backbones_own_outputs(imported):
    backbone, images = (
        load_face_model(imported).backbone,
        np.random.default_rng(SEED).random((2, 112, 112, 3), "float32"),
    )
    backbone.freeze_block_groups(-1)
    early = frozen_part(backbone, "backbone")(images)["early"]
    assert early.shape[1:3] == (14, 14)
    with tf.GradientTape() as tape:
        found = backbone(None, early=tf.constant(early))[1]
    np.testing.assert_allclose(found, backbone(images)[1], atol=1e-5)
    assert all(g is not None for g in tape.gradient(found, backbone.network.trainable_weights))
