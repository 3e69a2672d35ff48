import json
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from seeding import SEED

import prn_keras
from data_tools.photos.decoding import read_photo
from prn_keras.evaluation.metrics.distances import unit_rows
from prn_keras.toolkit.curation.linkage import link
from prn_keras.toolkit.recognition.judging.calibration import Calibration


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("has_group_photos", [False, True])
def test_the_groups_are_scipys_average_linkage(seed, has_group_photos, monkeypatch):
    monkeypatch.setattr("prn_keras.evaluation.metrics.all_pairs.CELLS_PER_BAND", 999)
    rng = np.random.default_rng([SEED, seed])
    rows = unit_rows(rng.normal(size=(40, 9))[rng.zipf(1.5, 200) % 40] + rng.normal(size=(200, 9)))
    photos = rng.integers(150, size=200) if has_group_photos else np.arange(200)
    if not has_group_photos:  # among them, ties could be broken in two right ways
        rows[:6] = rows[0]
    penalties, threshold = rng.random(200) * (rng.random(200) < 0.3), rng.uniform(0.3, 2)
    distances = np.maximum(2 - 2 * (rows @ rows.T - np.outer(penalties, penalties)), 0)
    distances[photos[:, None] == photos] = 1e9
    tree = linkage(squareform(distances, checks=False), "average")
    labels = fcluster(tree, threshold, "distance")
    expected = [np.flatnonzero(labels == label).tolist() for label in set(labels)]
    assert sorted(link(rows, threshold, penalties, photos)) == sorted(expected)


def test_none_one_and_all_alike():
    assert [link(np.ones((n, 1)), 0.1) for n in (0, 1, 30)] == [[], [[0]], [list(range(30))]]


def test_photos_are_grouped_by_person(named, photos, tmp_path, prn, page, refused):
    (folder := tmp_path / "in").mkdir()
    people = [["=a.pgm", "=b.pgm", "=c.pgm"], ["<b>1.pgm", "<b>2.pgm"], ["lone.pgm"]]
    for person, names in enumerate(people, 1):
        for n, name in enumerate(names, 1):
            shutil.copy(photos / f"s{person}/{n}.pgm", folder / name)
    (folder / "empty.jpg").touch()
    found = json.loads(prn("cluster", "mobilefacenet", folder, "--json").out)
    assert (found["groups"], found["alone"]) == (people[:2], people[2])

    assert "5 faces in 2 groups" in prn("cluster", "mobilefacenet", folder).out
    prn_keras.cluster("mobilefacenet", folder, tmp_path / "groups.html")
    shown = page(tmp_path / "groups.html")
    assert "<b>1.pgm" in shown.texts
    assert "b" not in shown.tags
    assert sum(link.startswith("data:image") for link in shown.links) == 6

    prn_keras.embed("mobilefacenet", folder, file := tmp_path / "e.npz")
    for _ in range(2):  # its own table is replaced
        assert prn_keras.cluster("mobilefacenet", file, tmp_path / "g.csv")["groups"] == people[:2]
    table = pd.read_csv(tmp_path / "g.csv", index_col="path")
    assert (table.group["'=a.pgm"], table.left_out_as["empty.jpg"]) == (1, "gave no face")
    assert len(prn_keras.cluster("mobilefacenet", file, threshold=4)["groups"][0]) == 6

    (tmp_path / "g.csv").write_text("path,group\nmine.jpg,north\n")
    command = "cluster", "mobilefacenet", file
    assert "not prn-keras's own" in refused(*command, "--out", tmp_path / "g.csv")
    assert prn_keras.cluster("mobilefacenet", [file, folder])["groups"] == people[:2]
    assert "from 0 to 4" in refused(*command, "--threshold", "nan")
    np.savez(file, paths=["a.jpg"], embeddings=np.ones((1, 128)))
    assert "--trust-embeddings" in refused(*command)


@pytest.mark.parametrize("has_measured_them", [True, False])
@pytest.mark.usefixtures("mobilefacenet")
def test_poor_photos_are_no_person(named, photos, monkeypatch, has_measured_them):
    if not has_measured_them:
        older = Calibration.from_fields({"threshold": named.threshold})
        monkeypatch.setattr(Calibration, "from_fields", lambda _: older)
    sharp = [read_photo(photos / f"s{n}/1.pgm") for n in range(1, 7)]
    blurred = [cv2.GaussianBlur(photo, (0, 0), 3.5) for photo in sharp]
    assert len(link(named.embed_batch(blurred).embeddings, 1.3)[0]) > 2  # by their plain distances
    assert prn_keras.cluster("mobilefacenet", blurred)["groups"] == []


@pytest.mark.usefixtures("named")
def test_every_face_of_group_photos_is_grouped_and_shown(group_photo, tmp_path, prn, page):
    folder, file = tmp_path / "party", tmp_path / "stored/all.npz"
    for name, people in {"a.png": (1, 2), "b.png": (2, 3), "c.png": (3, 1)}.items():
        group_photo(folder / name, *people)
    prn("embed", "mobilefacenet", folder, "--all-faces", "--out", file)

    def pictures(source):
        found = prn_keras.cluster("mobilefacenet", source, tmp_path / "g.html", all_faces=True)
        assert sorted(found["groups"]) == [
            ["a.png#1", "c.png#2"],
            ["a.png#2", "b.png#1"],
            ["b.png#2", "c.png#1"],
        ]
        return {link for link in page(tmp_path / "g.html").links if link.startswith("data:image")}

    assert len(pictures(folder)) == 6
    assert pictures(file) == pictures(folder)
    (folder / "a.png").unlink()
    group_photo(folder / "b.png", 5, 6)  # another photo of that name shows other people
    assert len(pictures(file)) == 2

    prn("cluster", "mobilefacenet", file, "--out", tmp_path / "g.csv")
    table = pd.read_csv(tmp_path / "g.csv", index_col="path")
    stored = np.load(file)
    boxes = table.loc[stored["paths"], ["x", "y", "width", "height"]]
    np.testing.assert_allclose(boxes, stored["boxes"], atol=0.5)
