import shutil
from pathlib import Path

import numpy as np
import pytest
from comparison import design, scoring, summary
from comparison.faces import Faces, read_set
from comparison.records import Record
from comparison.resampling import Figure
from comparison.running import Study
from comparison.shared_backbone import SharedBackbone

import prn_keras
from data_tools import InputError
from data_tools.protocols.folder import read_folder
from data_tools.protocols.lfw import read_lfw


@pytest.fixture
def lfw(photos, tmp_path):
    folder, lines = tmp_path / "lfw", ["3 8"]
    for n in range(1, 7):
        (folder / f"s{n}").mkdir(parents=True)
        for k, photo in enumerate(sorted(photos.glob(f"s{n}/*"))[:5], 1):
            shutil.copy(photo, folder / f"s{n}/s{n}_{k:04d}.jpg")
    for a, b in ((1, 2), (3, 4), (5, 6)):
        lines += [f"s{n} 1 {k}" for n in (a, b) for k in range(2, 6)]
        lines += [f"s{a} {j} s{b} {k}" for j in (1, 2) for k in range(1, 5)]
    (folder / "pairs.txt").write_text("\n".join(lines))
    return folder


@pytest.mark.slow
def test_rows_agree_with_evaluate_and_are_never_redone_or_mixed(
    runs, photos, prepared, lfw, tiny_config, tmp_path, monkeypatch
):
    monkeypatch.setattr(design, "SEEDS", 1)
    work, results = tmp_path / "work", tmp_path / "results"
    shutil.copytree(prepared, work / "train-fitted")
    for model in "AB":
        shutil.copytree(runs / model, work / f"runs/{model}-0")

    def study(config):
        faces = Faces(photos, work, None)
        Study(config, faces, read_lfw(lfw), read_folder(lfw), work, results).run("AB")

    study(tiny_config())
    (a,), (b,) = (summary.read_results(results)[model] for model in "AB")
    listed, every = (
        prn_keras.evaluate(n, lfw, model=work / "runs/B-0", mirror=True) for n in ("lfw", "folder")
    )
    assert b.figures["lfw/accuracy"].value == pytest.approx(listed["accuracy"], abs=1e-5)
    assert b.figures["cross_pose/eer"].value == pytest.approx(every["eer"], abs=1e-5)
    assert b.figures["cross_pose/tar"].value == pytest.approx(every["tar_at_far"]["0.01"], abs=1e-5)
    assert a.run["backbone_digest"] == b.run["backbone_digest"]
    assert str(runs) not in (results / "B-0.json").read_text()

    shutil.rmtree(work)
    study(tiny_config())
    assert not work.exists()
    with pytest.raises(InputError, match=r"B-0\.json: was made with another prn\.units"):
        study(tiny_config({"prn.units": 4}))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "feature", "cache_gb"),
    [("A", "embedding", 0), ("C", "embedding", 1), ("B", "relational", 1)],
)
def test_shared_maps_give_the_saved_models_embeddings(runs, faces, model, feature, cache_gb):
    shared = SharedBackbone(runs / "A", cache_gb)
    shared.embed(runs / "A", faces[::-1])
    np.testing.assert_allclose(
        shared.embed(runs / model, faces[:33], feature),
        scoring.embed(runs / model, faces[:33], feature),
        atol=1e-4,
    )


def test_shared_maps_are_refused_for_another_backbone(runs, faces, tmp_path):
    model = prn_keras.load_model(runs / "A")
    model.weights[-1].assign(model.weights[-1] + 1)
    model.save(tmp_path / "model.keras")
    with pytest.raises(InputError, match="is not on the backbone of"):
        SharedBackbone(tmp_path, 0).embed(runs / "B", faces)


def test_other_landmarks_go_with_the_same_crops(photos, reference, tmp_path):
    shutil.copytree(photos / "s1", tmp_path / "photos/s1")
    faces = Faces(tmp_path / "photos", tmp_path / "work", reference("face_landmark.tflite"))
    fitted, mesh, mean = (read_set(faces.training_set(n))[1] for n in ("fitted", "mesh", "mean"))
    assert [f.jpeg for f in fitted] == [f.jpeg for f in mesh] == [f.jpeg for f in mean]
    points = [np.stack([face.landmarks for face in each]) for each in (fitted, mesh, mean)]
    assert 0.5 < np.linalg.norm(points[1] - points[0], axis=2).mean() < 5
    np.testing.assert_allclose(points[2], [points[0].mean(axis=0)] * 10, atol=1e-3)


def test_the_margins_faces_are_arcface_crops_in_training_and_test(photos, tmp_path):
    shutil.copytree(photos / "s1", tmp_path / "photos/s1")
    shutil.copytree(photos / "s2", tmp_path / "photos/s2")
    faces, kind = Faces(tmp_path / "photos", tmp_path / "work", None), design.ROWS["sharp"].faces
    _, trained_on = read_set(faces.training_set(kind))
    tested_on = faces.test_faces(read_folder(tmp_path / "photos"), kind)
    assert {face.image.shape for face in trained_on + tested_on} == {(112, 112, 3)}


def test_the_summary_averages_seeds_and_says_what_is_missing(tmp_path):
    def write(name, value, replicates, backbone):
        figures = {"lfw/accuracy": Figure(value, replicates)}
        Record({"backbone_digest": backbone}, {}, "", figures).write(tmp_path / f"{name}.json")

    write("B-0", 0.90, [0.80, 0.90, 1.00], "x")
    write("C-0", 0.91, [0.80, 0.91, 1.02], "x")
    write("C-1", 0.93, [0.82, 0.93, 1.04], "y")
    results = summary.read_results(tmp_path)
    tables = summary.tables(results)
    assert "| C | 2 | B | 92.00 (+2.00 ± 1.96) |" in tables
    assert "| ArcFace | 0 | CosFace | not run |" in tables
    assert "| Widest range of one row's seeds |  |  | 2.00 |" in tables
    assert "on 2 separate trainings" in tables
    summary.plot(results, tmp_path / "study.png")
    assert (tmp_path / "study.png").read_bytes().startswith(b"\x89PNG")


def test_the_docs_give_the_tables_of_the_results_files():
    root = Path(__file__).parents[2]
    tables = summary.tables(summary.read_results(root / "experiments/results/study"))
    assert "not run" not in tables
    page = (root / "docs/results.md").read_text(encoding="utf-8")
    for block in tables.strip().split("\n\n"):
        assert block in page
