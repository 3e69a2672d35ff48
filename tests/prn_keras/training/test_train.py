import json
import shutil

import numpy as np
import pandas as pd
import pytest

import data_tools
import prn_keras
from data_tools.writing import sole_writer

STAGES = {"A": ["backbone"], "B": ["prn", "fusion"], "C": ["identity_state", "prn"]}


@pytest.mark.parametrize("model", "ABC")
def test_a_finished_run(runs, model, tiny_config):
    run = runs / model
    files = {file.name for file in run.iterdir() if not file.name.startswith(".")}
    assert files - {"margins", "evaluations"} == {
        "saved_model",
        "model.keras",
        "config.toml",
        "metrics.csv",
        "run.json",
        "people.json",
        "tensorboard",
    }
    assert prn_keras.load_config("paper", run / "config.toml") == tiny_config(dense=model == "B")

    metrics = pd.read_csv(run / "metrics.csv")
    assert metrics.stage.unique().tolist() == STAGES[model]
    accuracies = json.loads((run / "run.json").read_text())["validation_accuracy"]
    for stage, rows in metrics.groupby("stage"):
        assert rows.step.tolist() == list(range(1, len(rows) + 1))
        assert rows.validation_accuracy.iloc[-1] == pytest.approx(accuracies[stage])


@pytest.mark.parametrize(
    ("model", "stage"), [(model, stage) for model in STAGES for stage in STAGES[model]]
)
def test_each_stage_learns_real_faces(runs, model, stage):
    loss = pd.read_csv(runs / model / "metrics.csv").query("stage == @stage").loss
    assert loss.iloc[-3:].mean() < 0.8 * loss.iloc[:3].mean()


def test_the_prn_alone_has_the_joint_loss(runs):
    metrics = pd.read_csv(runs / "C/metrics.csv")
    prn, others = metrics[metrics.stage == "prn"], metrics[metrics.stage != "prn"]
    assert prn[["triplet", "pairwise"]].min(axis=None) > 0
    np.testing.assert_allclose(prn.loss, prn.classification + prn.triplet + prn.pairwise, rtol=1e-5)
    np.testing.assert_array_equal(others.loss, others.classification)


def test_later_stages_leave_the_backbone_as_it_was(runs):
    a, c = (prn_keras.load_model(runs / model).get_layer("backbone") for model in "AC")
    for before, after in zip(a.get_weights(), c.get_weights(), strict=True):
        np.testing.assert_array_equal(before, after)


@pytest.mark.slow
def test_people_with_one_photo_and_a_diverging_run(photos, tiny_config, tmp_path):
    for person in ("s1", "s2", "s3"):
        (tmp_path / "photos" / person).mkdir(parents=True)
        shutil.copy(photos / person / "1.pgm", tmp_path / "photos" / person)
    data_tools.prepare(tmp_path / "photos", tmp_path / "set", align="arcface")
    diverging = tiny_config(
        {
            "backbone.optimizer": "sgd",
            "backbone.learning_rate": 1e30,
            "backbone.epochs": 50,
            "backbone.blocks": [1],
            "checkpoint_seconds": 0,
        }
    )
    with pytest.raises(data_tools.InputError, match=r"at step \d of the backbone stage"):
        prn_keras.train("A", tmp_path / "set", tmp_path / "run", diverging, devices=1)
    with np.load(max((tmp_path / "run/checkpoints").iterdir())) as last_good:
        assert all(np.isfinite(last_good[name]).all() for name in last_good if name != "place")
    with pytest.raises(data_tools.InputError, match="not finished"):
        prn_keras.Recognizer.load(tmp_path / "run")

    run = prn_keras.train(
        "B",
        tmp_path / "set",
        tmp_path / "next",
        tiny_config({"max_steps": 1, "backbone.blocks": [1, 1], "backbone.width": 2}),
        devices=1,
    )
    assert (run["training_faces"], run["size"]) == (3, 112)
    assert run["validation_accuracy"] == {"backbone": None, "prn": None}
    assert pd.read_csv(tmp_path / "next/metrics.csv").step.tolist() == [1, 1]
    assert prn_keras.embed(tmp_path / "next", photos / "s1").embeddings.shape == (10, 16 + 16)
    assert prn_keras.Recognizer.load(tmp_path / "next").threshold is None


def test_mistakes_are_refused_before_any_work(prepared, photos, runs, tmp_path, refused):
    def train(*args, data=prepared, out=tmp_path / "run"):
        return refused(
            "train", "--model", "B", "--preset", "demo", "--data", data, "--out", out, *args
        )

    assert "unknown setting 'prn.unit'" in train("--set", "prn.unit=3")
    assert "no preset 'gpu'" in train("--preset", "gpu")
    assert "absent.toml: No such file" in train("--config", "absent.toml")
    assert "not a run folder" in train("--backbone", photos)
    assert "--devices is 0" in train("--devices", 0)
    shutil.copytree(photos / "s1", tmp_path / "photos/s1")
    data_tools.prepare(tmp_path / "photos", tmp_path / "alone", align="arcface")
    assert "two people or more" in train(data=tmp_path / "alone")
    assert "needs --align paper" in train("--backbone", runs / "A", data=tmp_path / "alone")
    assert "frozen_stages is 3" in train("--devices", 1, "--set", "backbone.frozen_stages=3")
    assert not (tmp_path / "run").exists()

    before = {file: file.stat().st_mtime_ns for file in runs.rglob("*")}
    assert "holds a finished run, made with --model A" in train(out=runs / "A")
    assert "is not empty" in train(out=runs)
    assert before == {file: file.stat().st_mtime_ns for file in runs.rglob("*")}
    with sole_writer(tmp_path / "run"):
        assert "another prn command" in train("--devices", 1)


def test_the_weight_of_eq_6_rises_over_its_warm_up(runs, fit, tiny_config, tmp_path):
    settings = {"max_steps": 8, "prn.pairwise_warmup": 0.5, "prn.pairwise_weight": 2}
    fit("B", tmp_path, tiny_config(settings), backbone=runs / "A")
    steps = pd.read_csv(tmp_path / "metrics.csv")
    weights = (steps.loss - steps.classification - steps.triplet) / steps.pairwise
    np.testing.assert_allclose(weights, [0, 0.5, 1, 1.5, 2, 2, 2, 2], atol=1e-3)


def test_a_fusion_with_no_head_ignores_the_landmarks(runs, prepared, faces, tiny_config, tmp_path):
    config = tiny_config({"prn.relations": "none", "max_steps": 3}, dense=True)
    with pytest.raises(data_tools.InputError, match="is for model B"):
        prn_keras.train("C", prepared, tmp_path, config, backbone=runs / "A")
    run = prn_keras.train("B", prepared, tmp_path, config, backbone=runs / "A", devices=1)
    assert list(run["validation_accuracy"]) == ["fusion"]
    images = np.stack([face.image / np.float32(255) for face in faces[:2]])
    landmarks = np.stack([face.landmarks for face in faces[:2]])
    model = prn_keras.load_model(tmp_path)
    np.testing.assert_array_equal(model([images, landmarks]), model([images, 0 * landmarks]))
