import re
from pathlib import Path

import pytest

from data_tools import InputError
from prn_keras import load_config
from prn_keras.training.config import PRESETS, Config


def test_the_paper_presets_training_settings():
    paper = load_config("paper")
    assert (paper.batch_size, paper.faces_per_person, paper.validation_share) == (128, 4, 0.1)
    stages = [paper.backbone, paper.identity_state, paper.prn, paper.fusion]
    assert [stage.epochs for stage in stages] == [20, 5, 5, 5]
    for stage in stages:
        assert (stage.loss, stage.optimizer, stage.schedule) == ("softmax", "sgd", "steps")
        assert (stage.learning_rate, stage.momentum, stage.weight_decay) == (0.1, 0.9, 5e-4)


@pytest.mark.parametrize("preset", PRESETS)
def test_set_beats_the_file_which_beats_the_preset(preset, tmp_path):
    file = tmp_path / "mine.toml"
    file.write_bytes("\ufeffseed = 1\r\n[PRN]\r\nunits = 7\r\nDepth = 2\r\n".encode())
    config = load_config(preset, file, ["prn.units=9", "mirror=False", "fusion.loss = ArcFace"])
    assert (config.seed, config.prn.depth, config.prn.units) == (1, 2, 9)
    assert (config.mirror, config.fusion.loss) == (False, "arcface")
    assert config.prn.learning_rate == load_config(preset).prn.learning_rate


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("batchsize=3", "unknown setting 'batchsize'; did you mean batch_size"),
        ("epochs=3", "backbone.epochs or"),
        ("prn=3", "unknown setting 'prn'"),
        ("batch_size=0", "batch_size is 0"),
        ("batch_size=2.5", "batch_size is 2.5"),
        ("seed=true", "seed is True"),
        ("seed=-1", "seed is -1"),
        ("max_steps=", "max_steps is ''"),
        ("prn.learning_rate=nan", "prn.learning_rate is nan"),
        ("prn.loss=hinge", "prn.loss is 'hinge'"),
        ("backbone.blocks=[1, 0]", "backbone.blocks.1 is 0"),
        ("backbone.frozen_stages=3", "backbone.frozen_stages must be less"),
        ("region=2", "region must be odd"),
        ("seed", "expected KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_refused_by_name(setting, message):
    with pytest.raises(InputError, match=message):
        load_config(settings=[setting])


def test_a_broken_file_is_named(tmp_path):
    (tmp_path / "mine.toml").write_text("seed: 1")
    with pytest.raises(InputError, match=r"mine\.toml.*line 1"):
        load_config(file=tmp_path / "mine.toml")


def test_the_docs_name_every_setting():
    page = (Path(__file__).parents[3] / "docs/training.md").read_text()
    documented = set(re.findall(r"`(?:\w+\.)?(\w+)`", page))
    for name, value in Config().model_dump().items():
        assert set(value if isinstance(value, dict) else [name]) <= documented
