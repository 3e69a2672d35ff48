import json

import numpy as np
import pandas as pd
import pytest

import prn_keras
from data_tools import InputError, PreparedSet
from data_tools.prepared_set import Index
from prn_keras.training.batches import Batches
from prn_keras.training.class_filter import people_to_keep
from prn_keras.training.config import ClassFilterSettings
from prn_keras.training.parts import build_parts, new_backbone
from prn_keras.training.stages import Stage

YAWS = [[0, 0, 30, -30, 90], [29.9, -29.9, 0, 45, 45], [-80], [5, 5]]
INDEX = Index(list("abcd"), np.arange(13), np.repeat(range(4), [5, 5, 1, 2]), np.concatenate(YAWS))


@pytest.mark.parametrize(
    ("share", "angle", "kept"), [(0.6, 30, "ac"), (0.4, 30, "abc"), (1, 5, "cd"), (0, 90, "abcd")]
)
def test_the_class_filter(share, angle, kept):
    keep = people_to_keep(INDEX, ClassFilterSettings(share=share, angle=angle))
    assert "".join(np.array(INDEX.people)[keep]) == kept


def test_too_few_people_is_explained():
    with pytest.raises(InputError, match=r"keeps 1 of 4 people.*share \(0.9\) to 0.6 or less"):
        people_to_keep(INDEX, ClassFilterSettings(share=0.9))


def test_the_preset_has_the_supplements_parts():
    config = prn_keras.load_config("orientation")
    assert (config.class_filter.share, config.class_filter.angle) == (0.6, 30)
    assert (config.low_resolution, config.backbone.loss) == (1, "orientation")
    assert (config.margin.scale, config.margin.margin, config.margin.difficulty) == (
        64,
        0.4,
        "pose",
    )


def test_augmentation_follows_seed_and_step_and_changes_only_training_pixels(prepared, tiny_config):
    with PreparedSet(prepared) as stored:
        plain, low, again = (Batches(stored, tiny_config({"low_resolution": p})) for p in (0, 1, 1))
        sharp, blurred = plain.training("prn", 3), low.training("prn", 3)
        np.testing.assert_array_equal(blurred["image"], again.training("prn", 3)["image"])
        np.testing.assert_array_equal(
            next(plain.validation())["image"], next(low.validation())["image"]
        )
    np.testing.assert_array_equal(sharp["landmarks"], blurred["landmarks"])
    change = np.abs(sharp["image"] - blurred["image"]).mean(axis=(1, 2, 3))
    assert np.median(change) > 0.002
    assert change.max() < 0.05


@pytest.mark.parametrize(
    ("loss", "difficulty"),
    [("arcface", -1), ("cosface", 0), ("adaface", "norm"), ("orientation", "blend")],
)
def test_each_loss_is_a_setting_of_the_one_margin(tiny_config, loss, difficulty):
    config = tiny_config({"backbone.loss": loss, "margin.difficulty": "blend"})
    parts = build_parts("A", new_backbone(config.backbone, 112), config)
    assert Stage("backbone", parts, config, people=5).classifier.difficulty == difficulty


def test_filter_augmentation_and_margin_in_every_stage_of_model_c(
    prepared, faces, tiny_config, tmp_path, capsys
):
    turn = np.abs([face.pose.yaw for face in faces]).reshape(6, 10)
    angle = float(np.sort(turn.max(axis=1))[2])  # four people have a face turned this far
    stages = ("backbone", "identity_state", "prn", "fusion")
    settings = {f"{stage}.loss": "orientation" for stage in stages}
    settings |= {"class_filter.share": 0.1, "class_filter.angle": angle}
    config = tiny_config(settings | {"low_resolution": 1, "max_steps": 2})
    prn_keras.train("C", prepared, tmp_path, config, devices=1)

    assert "kept 4 of 6 people, and 40 of 60 faces" in capsys.readouterr().err
    assert json.loads((tmp_path / "run.json").read_text())["people"] == 4
    for stage in stages:
        margin = prn_keras.load_model(tmp_path / f"margins/{stage}.keras").layers[-1]
        mean, deviation, batches = margin.pose_score.get_weights()
        assert (batches, margin.classes) == (2, 4)
        assert 1 < deviation < mean + 30 < 90
        places = pd.read_csv(tmp_path / f"margins/{stage}.csv")
        assert places.theta.between(1, 179).all()
        assert -1 <= places.xi.min() < 0 < places.xi.max() <= 1
