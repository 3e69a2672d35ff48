"""`prn adapt` keeps its fit only if that helps people whom it was not fitted to."""

import json

import face_graphs
import pytest

import prn_keras
from prn_keras.runs.people import seen_people

pytestmark = pytest.mark.slow


def test_a_poor_model_is_adapted(orl, photos, tmp_path, prn, private_cache):
    start, run = tmp_path / "start", tmp_path / "adapted"
    imported = prn_keras.import_model(face_graphs.iresnet(tmp_path / "m.onnx"), start, input="unit")
    too_few = prn("adapt", start, photos, "--out", run)
    assert (too_few.status, "adapting needs 10" in too_few.err.splitlines()[-1]) == (1, True)

    result = json.loads(prn("adapt", start, orl, "--out", run, "--json", "--occlusion").out)
    assert result["helped"]
    assert result["after"]["eer"] < result["before"]["eer"]
    assert list(private_cache.glob("*/prepared/*")) == []
    assert prn_keras.Recognizer.load(run).threshold_far == 0.001
    assert prn_keras.Recognizer.load(run).fingerprint != imported["fingerprint"]
    assert seen_people(run, [f"s{n}" for n in range(1, 41)]) == 35
    assert prn("verify", run, orl / "s1/1.pgm", orl / "s1/2.pgm").status == 0
    assert prn("report", run, "--out", tmp_path / "r.html").status == 0


def test_a_model_that_cannot_be_bettered_is_left_as_it_was(fisherfaces, tmp_path):
    result = prn_keras.adapt(fisherfaces, fisherfaces.with_name("prepared"), tmp_path / "run")
    assert (result["helped"], result["after"]) == (False, result["before"])
    fingerprints = [
        prn_keras.Recognizer.load(m).fingerprint for m in (fisherfaces, tmp_path / "run")
    ]
    assert fingerprints[0] == fingerprints[1]
