import json
import shutil

import cv2
import numpy as np

import data_tools
from data_tools.faces.decoding import read_photo
from prn_keras.evaluation.audit import Audit
from prn_keras.inference.distances import unit_rows


def test_the_audit_of_made_up_people(monkeypatch):
    monkeypatch.setattr("prn_keras.evaluation.audit.CELLS_PER_BLOCK", 999)
    rng, truth = np.random.default_rng(0), np.repeat(range(30), 10)
    rows = unit_rows(rng.normal(size=(30, 200))[truth] + rng.normal(size=(300, 200)))
    thumbnails, labels = rng.integers(0, 256, (300, 256), np.uint8), truth.copy()
    labels[[3, 150]], labels[295:] = (20, 2), 30
    rows[[41, 48]], thumbnails[[41, 48]] = rows[45], thumbnails[45]
    audit = Audit(rows, labels)
    assert audit.same_person() == [[29, 30]]
    assert {suspect[:2] for suspect in audit.suspects([[29, 30]])} == {(3, 0), (150, 15)}
    assert audit.duplicates(thumbnails) == [[41, 45, 48]]


def test_a_collection_with_mistakes(runs, photos, tmp_path, prn, page):
    source = shutil.copytree(photos, tmp_path / "in", ignore=shutil.ignore_patterns("[6-9].pgm"))
    (source / "s1/1.pgm").rename(source / "s2/<i>.pgm")
    cv2.imwrite(
        str(source / "s3/copy.jpg"), cv2.resize(read_photo(source / "s3/1.pgm"), None, fx=2, fy=2)
    )
    (source / "s4/<b>.jpg").touch()
    shutil.copytree(photos / "s5", source / "again", ignore=shutil.ignore_patterns("[1-5]*"))
    data_tools.prepare(source, tmp_path / "set")
    before = (tmp_path / "set/faces.sqlite").read_bytes()

    assert "7 people and 41 faces" in prn("inspect", tmp_path / "set").out
    found = json.loads(
        prn(
            "inspect",
            tmp_path / "set",
            "--model",
            runs / "A",
            "--out",
            tmp_path / "p.html",
            "--json",
        ).out
    )
    assert (
        found["suspects"][0].items()
        >= {"path": "s2/<i>.pgm", "person": "s2", "suggested": "s1"}.items()
    )
    assert found["duplicates"] == [["s3/1.pgm", "s3/copy.jpg"]]
    assert ["again", "s5"] in found["same_person"]
    shown = page(tmp_path / "p.html")
    assert {"s2/<i>.pgm", "s4/<b>.jpg"} <= set(shown.texts)
    assert not shown.tags & {"b", "i"}
    assert all(link.startswith("data:") for link in shown.links)
    assert (tmp_path / "set/faces.sqlite").read_bytes() == before
