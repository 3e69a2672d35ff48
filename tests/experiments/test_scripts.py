import runpy
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "experiments"
TRAINING = "--data missing --lfw lfw --out run --preset demo"
NAMING_A_MISSING_PATH = {
    "benchmark": "--data missing pipeline",
    "fit_landmarks": "missing out.txt",
    "landmark_error": "missing",
    "model_a": TRAINING,
    "model_b": TRAINING,
    "model_c": TRAINING,
    "orientation_margin": TRAINING,
    "pose_agreement": "missing",
    "prepare_speed": "missing",
    "study": "--results missing",
    "try_recipe": "trial --data missing --work work",
}


@pytest.mark.parametrize(("script", "arguments"), NAMING_A_MISSING_PATH.items())
def test_a_missing_path_ends_a_script_with_one_line(script, arguments, tmp_path, monkeypatch):
    (tmp_path / "lfw").mkdir()
    (tmp_path / "lfw/pairs.txt").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script, *arguments.split()])
    with pytest.raises(SystemExit, match=r"\A.*missing.*\Z"):
        runpy.run_path(str(SCRIPTS / f"{script}.py"), run_name="__main__")


@pytest.mark.parametrize("command", ["fit_landmarks empty out.txt", "prepare_speed empty"])
def test_a_folder_without_photos_is_named(command, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", argv := command.split())
    with pytest.raises(SystemExit, match=r"\Aempty: has no photo"):
        runpy.run_path(str(SCRIPTS / f"{argv[0]}.py"), run_name="__main__")
