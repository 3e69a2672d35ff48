import json
import re
import runpy
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from seeding import SEED

import prn_keras
from prn_keras.cli import scripts

SCRIPTS = Path(__file__).parents[2] / "experiments"
TRAINING = "--data missing --out run --preset demo"
NAMING_A_MISSING_PATH = {
    "speed/benchmark": "--data missing pipeline",
    "constants/fit_landmarks": "missing out.txt",
    "checks/landmark_error": "missing",
    "model_a": TRAINING,
    "model_b": TRAINING,
    "model_c": TRAINING,
    "orientation_margin": TRAINING,
    "train_from_parts": "--data missing --out run",
    "checks/pose_agreement": "missing",
    "speed/prepare_speed": "missing",
}


@pytest.mark.parametrize(("script", "arguments"), NAMING_A_MISSING_PATH.items())
def test_a_missing_path_ends_a_script_with_one_line(script, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script, *arguments.split()])
    with pytest.raises(SystemExit, match=r"\A.*missing.*\Z"):
        runpy.run_path(str(SCRIPTS / f"{script}.py"), run_name="__main__")


def test_the_speed_script_names_a_folder_without_photos(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["prepare_speed", str(tmp_path)])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(SCRIPTS / "speed/prepare_speed.py"), run_name="__main__")
    assert stop.value.code == f"{tmp_path}: has no photos"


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
def test_the_three_models_scripts_train_and_score(prepared, lfw, tmp_path, monkeypatch, capsys):
    for model, start in (("a", []), ("b", ["--backbone", "a"]), ("c", ["--backbone", "a"])):
        arguments = ["--data", str(prepared), "--lfw", str(lfw), "--out", model, "--preset", "demo"]
        monkeypatch.chdir(tmp_path)
        settings = ["--set", "max_steps=3", "--set", f"seed={SEED}"]
        monkeypatch.setattr(sys, "argv", [model, *arguments, *start, *settings])
        runpy.run_path(str(SCRIPTS / f"model_{model}.py"), run_name="__main__")
        line = capsys.readouterr().out
        accuracy = re.search(rf"Model {model.upper()} on LFW: ([\d.]+)%", line)
        assert re.search("by the demo preset, changed, from 54 faces of 6 people", line)
        assert "The paper" not in line  # since this is not LFW's own list
        expected = prn_keras.evaluate("lfw", lfw, model=model)["accuracy"]
        assert accuracy[1] == f"{100 * expected:.2f}"
    runpy.run_path(str(SCRIPTS / "model_c.py"), run_name="__main__")  # as a job that is sent again
    again = capsys.readouterr()
    assert accuracy[0] in again.out
    assert "finished training already" in again.err


def test_a_script_sets_the_real_lfw_beside_the_paper_with_each_recipe(reference):
    lists, embeddings = reference("protocols/lfw"), reference("dlib_lfw.npz")
    run = {"model": "B", "training_faces": 8000, "people": 370}
    args = Namespace(preset="cpu", config=None, set=[], backbone=None)
    line = scripts.beside_the_paper(
        prn_keras.evaluate("lfw", lists, embeddings=embeddings), run, args
    )
    assert "by the cpu preset from 8,000 faces of 370 people" in line
    assert line.endswith("The paper reports 99.65%, by its own recipe from 2.8 million faces.")


@pytest.mark.slow
def test_the_papers_recipe_prepares_photos_with_the_mesh(
    mobilefacenet, photos, tmp_path, monkeypatch
):
    small = "backbone.blocks=[1] backbone.width=4 backbone.stem_stride=4 max_steps=1 batch_size=8"
    settings = [f"--set={setting}" for setting in small.split()]
    arguments = [
        "--data",
        str(photos),
        "--out",
        str(tmp_path / "A"),
        "--preset",
        "paper",
        *settings,
    ]
    monkeypatch.setattr(sys, "argv", ["model_a", *arguments])
    runpy.run_path(str(SCRIPTS / "model_a.py"), run_name="__main__")
    assert json.loads((tmp_path / "A/run.json").read_text())["landmarks"] == "mesh"


def test_the_papers_figures_are_drawn_from_a_users_photo(photos, tmp_path, monkeypatch):
    arguments = ["--out", str(tmp_path), "--landmarks", "fitted", str(photos / "s1/1.pgm")]
    monkeypatch.setattr(sys, "argv", ["paper_figures", *arguments])
    runpy.run_path(str(SCRIPTS / "paper_figures.py"), run_name="__main__")
    for name in ("alignment", "roll", "angles", "low_resolution"):
        assert np.std(Image.open(tmp_path / f"{name}.png").convert("L")) > 30
