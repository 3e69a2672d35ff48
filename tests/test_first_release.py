"""What release 7cb6e79 stored, and the names that it promised."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import data_tools
import prn_keras
from data_tools.faces.face import face_inputs
from data_tools.sources.orl import copy_orl
from prn_keras.inference.embedder import Embedder
from prn_keras.models.loading import load_face_model
from prn_keras.runs.folder import finished_run
from prn_keras.runs.presets import stored_config

RELEASED = {
    prn_keras: """GradientScale OrientationTolerantMargin PairwiseLoss PairwiseRelations Recognizer
        RoIProjection TripletRatioLoss build_backbone build_fusion build_identity_state
        build_imagenet_backbone build_model_a build_model_b build_model_c build_prn embed evaluate
        explain export_model figures_table load_config load_model plot_gradient_scale train
        write_report""",
    data_tools: "Face InputError Preparation PreparedSet estimate_pose prepare",
}


@pytest.fixture
def stored(reference, tmp_path):
    copy = shutil.copytree(reference("release-7cb6e79"), tmp_path / "stored")
    for path in [copy, *copy.rglob("*")]:
        path.chmod(0o755)
    return copy


@pytest.mark.parametrize("package", RELEASED)
def test_its_names_are_still_public(package):
    assert set(RELEASED[package].split()) <= set(package.__all__)


@pytest.mark.parametrize("model", "AC")
def test_its_runs_give_the_same_embeddings(stored, reference, model):
    found, expected = (
        prn_keras.embed(stored / model, reference("orl/s33")),
        np.load(stored / f"{model}.npz"),
    )
    assert found.paths == expected["paths"].tolist()
    np.testing.assert_allclose(found.embeddings, expected["embeddings"], atol=2e-3)


@pytest.mark.parametrize("model", "AC")
def test_its_keras_files_load_and_agree_with_its_saved_models(stored, faces, model):
    expected, inputs = Embedder.load(stored / model).embed_faces(faces[:4]), face_inputs(faces[:4])
    found = prn_keras.load_model(stored / model)(
        inputs["image"] if model == "A" else list(inputs.values())
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(
        load_face_model(stored / model)(inputs)["embedding"], expected, atol=1e-5
    )
    (file,) = (stored / model).glob("margins/*.keras")
    assert prn_keras.load_model(file).layers[-1].classes == 30


def test_its_runs_are_explained_and_reported(stored, photos):
    assert prn_keras.explain(stored / "C", photos / "s1/1.pgm").pairs[0][0].effect > 0
    prn_keras.write_report([stored / name for name in ("A", "C", "unfinished")], stored / "r.html")
    assert "unfinished" in (stored / "r.html").read_text()


@pytest.mark.slow
def test_its_prepared_set_trains_on_its_backbone(stored, fit):
    config = prn_keras.load_config("demo", None, {"max_steps": 12})
    fit("B", stored / "B", config, data=stored / "prepared", backbone=stored / "A")
    loss = pd.read_csv(stored / "B/metrics.csv").query("stage == 'prn'").loss
    assert loss.iloc[-1] < 0.8 * loss.iloc[0]


@pytest.mark.slow
def test_its_stopped_run_finishes_from_where_it_was(stored, prn):
    run = stored / "unfinished"
    before, settings = pd.read_csv(run / "metrics.csv"), stored_config(run)
    outcome = prn(
        "train", "--model", "B", "--preset", "demo", "--data", stored / "prepared", "--out", run
    )
    assert outcome.status == 0, outcome.err
    after = pd.read_csv(run / "metrics.csv")
    pd.testing.assert_frame_equal(after[: len(before)], before)
    assert after.loss[len(before)] == pytest.approx(0.3779, abs=0.01)  # as 7cb6e79 goes on
    assert (after.stage.iloc[-1], stored_config(run)) == ("fusion", settings)
    assert load_face_model(run).prn.get_layer("roi_projection").stride is None
    assert finished_run(run)["validation_accuracy"]["fusion"] > 0.6


WITHOUT_TENSORFLOW = """
import json, multiprocessing, sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
import prn_keras

model, people, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
recognizer = prn_keras.Recognizer.load(model, **options)
def verify():
    sys.exit(not recognizer.verify(f"{people}/s1/1.pgm", f"{people}/s1/3.pgm").same)
recognizer.calibrate(people, 0.05, save=True)
worker = multiprocessing.get_context("fork").Process(target=verify, daemon=True)
worker.start()
worker.join(60)
print(worker.exitcode, prn_keras.Recognizer.load(model, **options).threshold_far)
"""


def test_its_onnx_export_is_a_model_with_no_tensorflow_even_after_a_fork(
    stored, reference, photos, yunet
):
    found = prn_keras.embed(stored / "C.onnx", reference("orl/s33")).embeddings
    np.testing.assert_allclose(found, np.load(stored / "C.npz")["embeddings"], atol=2e-3)
    command = [
        sys.executable,
        "-c",
        WITHOUT_TENSORFLOW,
        stored / "C.onnx",
        photos,
        json.dumps(yunet, default=str),
    ]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"XDG_CACHE_HOME": str(stored)}
    )
    assert done.stdout.split() == ["0", "0.05"], done.stderr
    assert "found by mtcnn; with yunet" in done.stderr


def test_its_onnx_export_says_that_it_cannot_check_a_gallery(stored, prn):
    model, gallery = prn_keras.Recognizer.load(stored / "C"), stored / "gallery.npz"
    own = model.gallery()
    own.add("Ann", np.load(stored / "C.npz")["embeddings"])
    own.save(gallery)
    outcome = prn("calibrate", stored / "C.onnx", gallery)
    assert "has no fingerprint" in outcome.err


def test_its_prepared_set_is_synced_and_inspected(stored):
    with data_tools.PreparedSet(stored / "prepared") as prepared:
        people = prepared.index().people
    source = stored / "photos"
    copy_orl([int(person[1:]) for person in people], source)
    (source / people[0] / "1.pgm").unlink()
    summary = data_tools.prepare(source, stored / "prepared", sync=True)
    assert (summary.faces, summary.new, summary.removed) == (59, 0, 1)
    assert prn_keras.inspect(stored / "prepared", stored / "C.onnx")["faces"] == 59
