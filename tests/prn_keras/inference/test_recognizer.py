import json
import shutil

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import prn_keras
from data_tools import InputError
from data_tools.faces.decoding import read_photo


@pytest.fixture(scope="module")
def recognizer(runs):
    return prn_keras.Recognizer.load(runs / "B")


@pytest.fixture(scope="module")
def home(photos, tmp_path_factory):
    """A gallery of three people, a photo with no face, and one with a large and a small face."""
    folder = tmp_path_factory.mktemp("home")
    for person in ("s1", "s2", "s3"):
        shutil.copytree(photos / person, folder / "gallery" / person)
    cv2.imwrite(str(folder / "blank.png"), np.full((99, 99), 99, np.uint8))
    group = np.full((500, 900, 3), 90, np.uint8)
    group[26:474, 266:634] = cv2.resize(read_photo(photos / "s1/1.pgm"), None, fx=4, fy=4)
    group[300:412, 760:852] = read_photo(photos / "s2/1.pgm")
    cv2.imwrite(str(folder / "group.png"), group)
    return folder


def test_paths_and_arrays_give_the_faces_that_training_saw(recognizer, photos, faces, runs):
    file = photos / "s1/1.pgm"
    one = recognizer.embed(file)
    np.testing.assert_allclose(
        recognizer.embed([read_photo(file), str(file)]), [one, one], atol=1e-5
    )
    inputs = [faces[0].image[None].astype("float32") / 255, faces[0].landmarks[None]]
    inputs = [array.repeat(2, axis=0) for array in inputs]
    np.testing.assert_allclose(one, prn_keras.load_model(runs / "B")(inputs)[0], atol=0.01)
    with pytest.raises(InputError, match="array 0: must be H×W×3 uint8 RGB"):
        recognizer.embed(read_photo(file) / 255)


def test_verify(recognizer, photos, home):
    first, second, other = photos / "s1/1.pgm", photos / "s1/3.pgm", photos / "s2/1.pgm"
    same, different = recognizer.verify(first, second), recognizer.verify(first, other)
    assert (same.same, different.same, recognizer.verify(first, first).same) == (True, False, True)
    expected = pdist(recognizer.embed([first, other]), "sqeuclidean")[0]
    assert different.distance == pytest.approx(expected, abs=1e-5)
    with pytest.raises(InputError, match=r"blank\.png: no face found"):
        recognizer.verify(first, home / "blank.png")


def test_several_faces(recognizer, photos, home):
    found = recognizer.faces(home / "group.png")
    assert [round(box[0], -2) for box in found.boxes] == [300, 800]
    alone = recognizer.embed([photos / "s1/1.pgm", photos / "s2/1.pgm"])
    assert cdist(found.embeddings, alone).argmin(axis=1).tolist() == [0, 1]
    (note,) = recognizer.verify(home / "group.png", photos / "s1/1.pgm").notes
    assert "group.png: 2 faces; took the large central one" in note
    assert recognizer.faces(home / "blank.png").boxes == []


def test_identify_from_a_folder_or_its_embeddings(recognizer, runs, photos, home, tmp_path, prn):
    queries = [photos / "s2/5.pgm", home / "blank.png", photos / "s4/1.pgm"]
    known, blank, stranger = recognizer.identify(home / "gallery", queries)
    assert (known.person, blank.skipped, stranger.person) == ("s2", "no face found", None)
    assert stranger.distance > recognizer.threshold

    prn("embed", runs / "B", home / "gallery", "--out", tmp_path / "g.npz")
    outcome = prn("identify", runs / "B", tmp_path / "g.npz", *queries, "--json")
    assert json.loads(outcome.out) == [
        {"path": m.path, "person": m.person, "distance": pytest.approx(m.distance, abs=1e-5)}
        for m in (known, stranger)
    ]
    assert "blank.png: no face found" in outcome.err
    assert "The model trained on those people" in outcome.err
    np.savez(tmp_path / "g.npz", paths=["a/1.jpg"], embeddings=np.ones((1, 5)))
    with pytest.raises(InputError, match="embed the gallery with this model"):
        recognizer.gallery(tmp_path / "g.npz")


def test_a_new_threshold_travels_with_an_export(runs, photos, home, tmp_path, prn, refused):
    model = tmp_path / "exported"
    assert prn("export", runs / "A", model, "--format", "savedmodel").status == 0
    assert "already exists" in refused("export", runs / "A", model)
    rows = prn_keras.embed(model, home / "gallery", tmp_path / "g.npz").embeddings
    assert "needs 1,000 pairs" in refused("calibrate", model, tmp_path / "g.npz", "--far", 0.001)
    prn("calibrate", model, tmp_path / "g.npz", "--far", 0.1)

    outcome = prn("verify", model, photos / "s1/1.pgm", photos / "s2/1.pgm", "--json")
    result = json.loads(outcome.out)
    assert (outcome.status, set(result)) == (0, {"distance", "threshold", "same"})
    impostors = pdist(rows, "sqeuclidean")[pdist(np.arange(30)[:, None] // 10) > 0]
    assert np.sum(impostors <= result["threshold"]) == 30
    assert "10% of the pairs of different people among 30 faces of 3 other people" in outcome.err


def test_all_faces_from_the_command_line(runs, home, tmp_path, prn):
    prn("embed", runs / "A", home / "group.png", "--all-faces", "--out", tmp_path / "e.npz")
    with np.load(tmp_path / "e.npz") as file:
        assert [path[-11:] for path in file["paths"]] == ["group.png#1", "group.png#2"]
        assert file["boxes"].shape == (2, 4)
