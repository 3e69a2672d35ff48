"""From a model's name and a folder of photos to a tuned model."""

import json
import re
import shutil
from dataclasses import asdict, replace

import face_graphs
import numpy as np
import pytest
from scipy.spatial.distance import cosine
from seeding import SEED

import data_tools
import prn_keras
from data_tools.faces.face import face_inputs
from prn_keras.evaluation.metrics.distances import unit_rows
from prn_keras.models.face_model import FaceModel
from prn_keras.models.loading import load_face_model
from prn_keras.runs.saved_model.finished_run import write_finished_run
from prn_keras.toolkit.pretrained.importing.backbone import imported_backbone
from prn_keras.toolkit.pretrained.named_models import PREPARATION
from prn_keras.toolkit.pretrained.tuning import frontal_drift
from prn_keras.toolkit.recognition.reading.networks import open_model
from prn_keras.workflows.inputs import as_prepared


def test_the_frontal_drift_in_numpy():
    now, before = np.random.default_rng(SEED).normal(size=(2, 4, 5))
    pose = np.array([[80, 0, 80], [0, -44, 0], [0, 46, 0], [0, -90, 0]], "float32")
    expected = (cosine(now[0], before[0]) + cosine(now[1], before[1])) / 4
    assert float(frontal_drift(now, before, pose)) == pytest.approx(expected)


def test_heads_find_the_set_that_their_backbone_made_from_photos(named, photos, tmp_path):
    shutil.copytree(photos / "s1", tmp_path / "photos/s1")
    with data_tools.PreparedSet(as_prepared(tmp_path / "photos", None)) as first:
        assert as_prepared(tmp_path / "photos", **first.preparation.choices()) == first.folder


def test_cached_faces_are_private_and_the_user_is_told(photos, tmp_path, capsys):
    shutil.copytree(photos / "s1", tmp_path / "photos/s1")
    folder = as_prepared(tmp_path / "photos", None)
    assert folder.parent.stat().st_mode & 0o077 == 0
    assert re.search(rf"{re.escape(str(folder))} \(0.\d MB.*delete", capsys.readouterr().err)


@pytest.mark.usefixtures("mobilefacenet")
def test_photos_are_prepared_once_and_followed(named, photos, tmp_path, monkeypatch):
    folder = tmp_path / "photos"
    for person in ("s1", "s2"):
        shutil.copytree(photos / person, folder / person)

    def people():
        with data_tools.PreparedSet(as_prepared(folder, **PREPARATION.choices())) as prepared:
            assert prepared.preparation == PREPARATION
            return prepared.index().people

    assert people() == ["s1", "s2"]
    shutil.rmtree(folder / "s2")
    with monkeypatch.context() as patch:
        patch.delattr("data_tools.prepared.filling.find_faces")
        assert people() == ["s1"]
    shutil.rmtree(folder / "s1")
    shutil.copytree(photos / "s3", folder / "s3")
    assert people() == ["s3"]


@pytest.mark.slow
def test_tuning_an_import_gives_a_model_that_mirrors_everywhere(
    photos, prepared, tmp_path, prn, refused
):
    """The tutorial's test does so with the real model, by its name."""
    start, run = tmp_path / "imported", tmp_path / "C"
    prn_keras.import_model(face_graphs.mobilefacenet(tmp_path / "m.onnx"), start, input="unit")
    pair = [photos / "s1/1.pgm", photos / "s2/1.pgm"]
    train = ("train", "--model", "C", "--init", start, "--out", run, "--devices", 1)
    settings = ("--set", "max_steps=2", "--set", "batch_size=8", "--set", f"seed={SEED}")
    outcome = prn(*train, "--data", photos, *settings)
    assert outcome.status == 0, outcome.err
    assert "Its start" in outcome.out
    assert "give the photos" in refused(*train[:6], tmp_path / "other", "--data", prepared)
    imported = open_model(start).description
    assert "mirror" not in imported

    with data_tools.PreparedSet(as_prepared(photos, **imported["preparation"].choices())) as stored:
        faces = stored.faces(stored.index().ids[:2])
    model, views = load_face_model(run), [face_inputs(faces, flip) for flip in (False, True)]
    assert model.mirror
    alone = [replace(model, mirror=False)(view) for view in views]
    for feature in ("embedding", "relational"):
        expected = unit_rows(sum(unit_rows(each[feature]) for each in alone))
        np.testing.assert_allclose(
            unit_rows(open_model(run, feature).embed(views[0])), expected, atol=1e-4
        )
    assert prn("export", run, tmp_path / "C.onnx").status == 0
    rows = [open_model(tmp_path / "C.onnx").embed(view) for view in views]
    np.testing.assert_allclose(*rows, atol=1e-4)

    verdict = json.loads(prn("verify", tmp_path / "C.onnx", *pair, "--threshold", 1, "--json").out)
    explained = prn_keras.explain(run, *pair)
    feature = (
        "embedding" if json.loads((run / "run.json").read_text())["mix_weight"] else "relational"
    )
    first, second = prn_keras.embed(run, pair, feature=feature).embeddings
    assert explained.distance == pytest.approx(np.sum((first - second) ** 2), abs=1e-3)
    first, second = prn_keras.embed(run, pair).embeddings
    assert verdict["distance"] == pytest.approx(np.sum((first - second) ** 2), abs=1e-3)


@pytest.mark.slow
def test_an_export_that_mirrors_is_imported_as_its_one_network(tmp_path):
    backbone = imported_backbone(face_graphs.mobilefacenet(tmp_path / "m.onnx"), (1, 0)).backbone
    write_finished_run(FaceModel(backbone, mirror=True), tmp_path / "A", asdict(PREPARATION), {})
    prn_keras.export_model(tmp_path / "A", tmp_path / "A.onnx")
    again = imported_backbone(tmp_path / "A.onnx", (1, 0)).backbone
    images = np.random.default_rng(SEED).random((2, 112, 112, 3), "float32")
    (old_map, old_rows), (new_map, new_rows) = backbone(images), again(images)
    np.testing.assert_allclose(new_map, old_map, atol=1e-4)
    np.testing.assert_allclose(unit_rows(new_rows), unit_rows(old_rows), atol=1e-4)
