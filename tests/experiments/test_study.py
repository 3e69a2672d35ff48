import shutil
from pathlib import Path

import numpy as np
import pytest
from comparison import design, summary
from comparison.faces import Faces, read_set
from comparison.records import Record
from comparison.running import Study
from comparison.workshop import Workshop

import prn_keras
from data_tools import InputError
from data_tools.protocols.folder import read_folder
from data_tools.protocols.lfw import read_lfw
from prn_keras.evaluation.resampling import Figure
from prn_keras.inference.embedder import Embedder
from prn_keras.training.starting_point import Start


@pytest.mark.slow
def test_rows_agree_with_evaluate_and_are_never_redone_or_mixed(
    runs, photos, prepared, lfw, tiny_config, tmp_path, monkeypatch
):
    monkeypatch.setattr(design, "SEEDS", 1)
    work, results = tmp_path / "work", tmp_path / "results"
    shutil.copytree(prepared, work / "train-paper-fitted")
    for model in "AB":
        shutil.copytree(runs / model, work / f"runs/{model}-0")

    def study(config):
        faces = Faces(photos, work, None)
        Study(config, config, None, faces, read_lfw(lfw), read_folder(lfw), work, results).run("AB")

    study(tiny_config(dense=True))
    (b,) = summary.read_results(results)["B"]
    listed, every = (
        prn_keras.evaluate(n, lfw, model=work / "runs/B-0", mirror=True) for n in ("lfw", "folder")
    )
    assert b.figures["lfw/accuracy"].value == pytest.approx(listed["accuracy"], abs=1e-5)
    assert b.figures["cross_pose/eer"].value == pytest.approx(every["eer"], abs=1e-5)
    assert b.figures["cross_pose/tar"].value == pytest.approx(every["tar_at_far"]["0.01"], abs=1e-5)
    assert str(runs) not in (results / "B-0.json").read_text()

    shutil.rmtree(work)
    study(tiny_config(dense=True))
    assert not work.exists()
    with pytest.raises(InputError, match=r"B-0\.json: was made with another prn\.units"):
        study(tiny_config({"prn.units": 4}, dense=True))


@pytest.mark.slow
def test_shared_maps_change_neither_training_nor_embeddings(
    runs, prepared, faces, tiny_config, tmp_path
):
    config, start = (
        tiny_config({"max_steps": 8}),
        Start.of(shutil.copytree(runs / "A", tmp_path / "A"), None),
    )
    (workshop := Workshop()).embed(
        workshop.train("B", prepared, tmp_path / "first", config, start), faces, True
    )
    shared = workshop.train("B", prepared, tmp_path / "shared", config, start, pooled=True)
    Workshop().train("B", prepared, tmp_path / "alone", config, start, pooled=True, export=True)
    np.testing.assert_allclose(
        workshop.embed(shared, faces, True)["embedding"],
        Embedder.load(tmp_path / "alone", mirror=True).embed_faces(faces),
        atol=1e-4,
    )


def test_other_landmarks_go_with_the_same_crops(photos, reference, tmp_path):
    shutil.copytree(photos / "s1", tmp_path / "photos/s1")
    faces = Faces(tmp_path / "photos", tmp_path / "work", reference("face_landmark.tflite"))
    fitted, mesh, mean = (
        read_set(faces.training_set(design.ROWS[n]))[1] for n in ("B", "mesh", "mean")
    )
    assert [f.jpeg for f in fitted] == [f.jpeg for f in mesh] == [f.jpeg for f in mean]
    points = [np.stack([face.landmarks for face in each]) for each in (fitted, mesh, mean)]
    assert 0.5 < np.linalg.norm(points[1] - points[0], axis=2).mean() < 5
    np.testing.assert_allclose(points[2], [points[0].mean(axis=0)] * 10, atol=1e-3)


def test_the_summary_averages_seeds_and_says_what_is_missing(tmp_path):
    def write(name, value, replicates, backbone):
        figures = {"lfw/accuracy": Figure(value, replicates)}
        Record({"backbone_digest": backbone}, {}, "", figures).write(tmp_path / f"{name}.json")

    write("B-0", 0.90, [0.80, 0.90, 1.00], "x")
    write("C-0", 0.91, [0.80, 0.91, 1.02], "x")
    write("C-1", 0.93, [0.82, 0.93, 1.04], "y")
    results = summary.read_results(tmp_path)
    tables = summary.tables(results)
    assert "| cpu | C | 2 | B | 92.00 (+2.00 ± 1.96) |" in tables
    assert "| Tuned | ArcFace | 0 | CosFace | not run |" in tables
    assert "|  | Widest range of one row's seeds |  |  | 2.00 |" in tables
    assert "on 2 separate trainings" in tables
    summary.plot(results, tmp_path / "study.png")
    assert (tmp_path / "study.png").read_bytes().startswith(b"\x89PNG")


def test_the_docs_give_the_tables_of_the_results_files():
    root = Path(__file__).parents[2]
    tables = summary.tables(summary.read_results(root / "experiments/results/study"))
    page = (root / "docs/results.md").read_text(encoding="utf-8")
    for block in tables.strip().split("\n\n"):
        assert block in page
