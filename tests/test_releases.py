"""What each release stored, and the names that it promised."""

import json
import os
import re
import shutil
import subprocess
from functools import partial

import keras
import numpy as np
import pandas as pd
import pytest
from seeding import SEED, python

import data_tools
import prn_keras
from data_tools.faces.face import face_inputs
from prn_keras.evaluation.embedding.embedder import Embedder
from prn_keras.models.loading import load_face_model
from prn_keras.runs.folder import finished_run
from prn_keras.runs.people import seen_people
from prn_keras.runs.presets import stored_config

RELEASED = {
    prn_keras: """GradientScale OrientationTolerantMargin PairwiseLoss PairwiseRelations Recognizer
        RoIProjection TripletRatioLoss build_backbone build_fusion build_identity_state
        build_imagenet_backbone build_model_a build_model_b build_model_c build_prn embed evaluate
        explain export_model figures_table load_config load_model plot_gradient_scale train
        write_report Gallery compare feature_grid import_model inspect adapt cluster
        BackboneBuilder Classifier RelationLayer register_backbone register_loss
        register_relations dataset study""",
    data_tools: "Face InputError Preparation PreparedSet estimate_pose prepare",
}


FIRST, SECOND, THIRD, FOURTH = "7cb6e79", "99cdba6", "4519f78", "495fdf0"
only = partial(pytest.mark.parametrize, "release")
pytestmark = pytest.mark.slow


@pytest.fixture(params=[FIRST, SECOND, THIRD, FOURTH])
def release(request):
    return request.param


def assert_same_faces(found, file):
    """By cosine, since the detector rounds differently on each CPU."""
    stored = np.load(file)
    rows = dict(zip(stored["paths"].tolist(), stored["embeddings"], strict=True))
    expected = [rows.get(path, rows.get(f"s33/{path}")) for path in found.paths]
    assert len(expected) == 10
    assert np.sum(found.embeddings * expected, axis=1).min() > 0.999


@pytest.fixture
def stored(release, reference, tmp_path):
    copy = shutil.copytree(reference(f"release-{release}"), tmp_path / "stored")
    for path in [copy, *copy.rglob("*")]:
        path.chmod(0o755)
    return copy


@pytest.mark.parametrize("package", RELEASED)
def test_its_names_are_still_public(package):
    assert set(RELEASED[package].split()) <= set(package.__all__)


@pytest.mark.parametrize("model", "AC")
def test_its_runs_give_the_same_embeddings(stored, reference, model):
    found = prn_keras.embed(stored / model, reference("orl/s33"))
    assert_same_faces(found, stored / f"{model}.npz")


@only([SECOND, THIRD, FOURTH])
def test_its_imported_run_gallery_and_evaluations_open(stored, reference, prn):
    found = prn_keras.embed(stored / "imported", reference("orl/s33"))
    assert_same_faces(found, stored / "imported.npz")
    outcome = prn("identify", stored / "C", stored / "gallery.npz", reference("orl/s33/1.pgm"))
    assert (outcome.status, "s33" in outcome.out.replace("orl/s33", "")) == (0, True), outcome.err
    assert prn("compare", stored / "scores/A", stored / "scores/C").status == 0
    assert prn("report", stored / "imported", "--out", stored / "r.html").status == 0


def test_its_runs_know_their_people_and_their_exports_do_not(stored, release, faces):
    counts = [seen_people(stored / "C", [name]) for name in ("s1", "s33")]
    assert counts == ([None, None] if release == FIRST else [1, 0])
    prn_keras.export_model(stored / "C", stored / "export")
    assert not re.search("trained_on|poor_", (stored / "export/assets.extra/prn.json").read_text())
    inputs = list(face_inputs(faces[:2]).values())
    found = keras.layers.TFSMLayer(str(stored / "export"))(inputs)
    c = prn_keras.load_model(stored / "C")
    np.testing.assert_allclose(found, c(inputs), atol=1e-4)
    assert keras.Model(c.inputs, c.get_layer("identity_state").output)(inputs).shape == (2, 32)


@pytest.mark.parametrize("copied", [False, True])
def test_its_config_repeats_its_run(stored, fit, copied):
    file = stored / "unfinished/config.toml"
    file = shutil.copy(file, stored / "copy.toml") if copied else file
    config = prn_keras.load_config("cpu", file)
    assert config == stored_config(stored / "unfinished")
    if copied:
        fit("A", stored / "again", config, data=stored / "prepared")
        ours, theirs = (
            pd.read_csv(stored / run / "metrics.csv") for run in ("again", "unfinished")
        )
        np.testing.assert_allclose(ours.loss[:2], theirs.loss[:2], rtol=0.01)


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
    whole = prn_keras.load_model(stored / model)
    in_training = whole(inputs["image"] if model == "A" else list(inputs.values()), training=True)
    assert np.abs(in_training - expected).max() > 0.01
    file = min((stored / model).glob("margins/*.keras"))
    assert prn_keras.load_model(file).layers[-1].classes == 30


def test_its_runs_are_explained_and_reported(stored, photos):
    assert prn_keras.explain(stored / "C", photos / "s1/1.pgm").pairs[0][0].effect > 0
    prn_keras.write_report([stored / name for name in ("A", "C", "unfinished")], stored / "r.html")
    assert "unfinished" in (stored / "r.html").read_text()


@only([FIRST])
def test_its_prepared_set_trains_on_its_backbone(stored, fit):
    config = prn_keras.load_config("demo", None, {"max_steps": 12, "seed": SEED})
    fit("B", stored / "B", config, data=stored / "prepared", backbone=stored / "A")
    loss = pd.read_csv(stored / "B/metrics.csv").query("stage == 'prn'").loss
    assert loss.iloc[-1] < 0.8 * loss.iloc[0]


def test_its_stopped_run_finishes_from_where_it_was(stored, release, prn):
    run = stored / "unfinished"
    before, settings = pd.read_csv(run / "metrics.csv"), stored_config(run)
    outcome = prn(
        "train", "--model", "B", "--preset", "demo", "--data", stored / "prepared", "--out", run
    )
    assert outcome.status == 0, outcome.err
    after = pd.read_csv(run / "metrics.csv")
    pd.testing.assert_frame_equal(after[: len(before)], before)
    next_loss = {FIRST: 0.3779, SECOND: 4.6326, THIRD: 3.7627, FOURTH: 3.7770}[release]
    last_stage = "fusion" if release == FIRST else "prn"
    assert after.loss[len(before)] == pytest.approx(next_loss, abs=0.01)  # as that release goes on
    assert (after.stage.iloc[-1], stored_config(run)) == (last_stage, settings)
    stride = load_face_model(run).prn.get_layer("roi_projection").stride
    assert (stride is None) == (release == FIRST)
    assert finished_run(run)["validation_accuracy"][last_stage] > 0.6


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


def test_its_onnx_export_gives_the_same_embeddings(stored, reference):
    assert_same_faces(prn_keras.embed(stored / "C.onnx", reference("orl/s33")), stored / "C.npz")


def test_its_onnx_export_is_a_model_with_no_tensorflow_even_after_a_fork(stored, photos, yunet):
    command = python(WITHOUT_TENSORFLOW, stored / "C.onnx", photos, json.dumps(yunet, default=str))
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"XDG_CACHE_HOME": str(stored)}
    )
    assert done.stdout.split() == ["0", "0.05"], done.stderr
    assert "found by mtcnn; with yunet" in done.stderr


@only([FIRST])
def test_its_onnx_export_says_that_it_cannot_check_a_gallery(stored, prn):
    model, gallery = prn_keras.Recognizer.load(stored / "C"), stored / "gallery.npz"
    own = model.gallery()
    own.add("Ann", np.load(stored / "C.npz")["embeddings"])
    own.save(gallery)
    outcome = prn("calibrate", stored / "C.onnx", gallery)
    assert "has no fingerprint" in outcome.err


def test_its_prepared_set_is_synced_and_inspected(stored, reference):
    with data_tools.PreparedSet(stored / "prepared") as prepared:
        people = prepared.index().people
    source = stored / "photos"
    for person in people:
        shutil.copytree(reference(f"orl/{person}"), source / person, copy_function=shutil.copyfile)
        (source / person).chmod(0o755)
    (source / people[0] / "1.pgm").unlink()
    summary = data_tools.prepare(source, stored / "prepared", sync=True)
    assert (summary.faces, summary.new, summary.removed) == (10 * len(people) - 1, 0, 1)
    assert prn_keras.inspect(stored / "prepared", stored / "C.onnx")["faces"] == summary.faces
