import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "experiments"
TRAINING = "--data missing --lfw lfw --out run --preset demo"
NAMING_A_MISSING_PATH = {
    "speed/benchmark": "--data missing pipeline",
    "constants/fit_landmarks": "missing out.txt",
    "checks/landmark_error": "missing",
    "model_a": TRAINING,
    "model_b": TRAINING,
    "model_c": TRAINING,
    "orientation_margin": TRAINING,
    "checks/pose_agreement": "missing",
    "speed/prepare_speed": "missing",
}


@pytest.mark.parametrize(("script", "arguments"), NAMING_A_MISSING_PATH.items())
def test_a_missing_path_ends_a_script_with_one_line(script, arguments, tmp_path, monkeypatch):
    (tmp_path / "lfw").mkdir()
    (tmp_path / "lfw/pairs.txt").touch()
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
    shallow = ["--set", "backbone.blocks=[1, 1]"]
    for model, start in (("a", shallow), ("b", ["--backbone", "a"]), ("c", ["--backbone", "a"])):
        arguments = ["--data", str(prepared), "--lfw", str(lfw), "--out", model, "--preset", "demo"]
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [model, *arguments, *start, "--set", "max_steps=3"])
        runpy.run_path(str(SCRIPTS / f"model_{model}.py"), run_name="__main__")
        accuracy = re.search(rf"Model {model.upper()} on LFW: ([\d.]+)%", capsys.readouterr().out)
        assert float(accuracy[1]) > 50
    runpy.run_path(str(SCRIPTS / "model_c.py"), run_name="__main__")  # as a job that is sent again
    again = capsys.readouterr()
    assert (accuracy[0] in again.out, "finished training already" in again.err) == (True, True)
