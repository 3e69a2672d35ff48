import re
from pathlib import Path

import pytest

from data_tools import InputError
from prn_keras import load_config
from prn_keras.models.backbones import BACKBONES
from prn_keras.runs.presets import PRESETS, store_config
from prn_keras.runs.settings import Config


def test_the_settings_table_in_the_docs_is_the_paper_preset():
    page = (Path(__file__).parents[3] / "docs/training.md").read_text()
    paper, checked = load_config("paper").flat(), 0
    for names, texts in re.findall(r"^\| (`.*?`) \| (.*?) \|", page, re.M):
        names = [n if n in paper else f"prn.{n}" for n in re.findall(r"`(.*?)`", names)]
        if all(name in paper for name in names) and texts not in (
            "unset",
            "20 for the backbone, else 5",
        ):
            values = re.findall(r"\[.*\]|[^, ]+", texts)
            as_written = [f"{n}={value}" for n, value in zip(names, values, strict=True)]
            assert load_config("paper", None, as_written).flat() == paper
            checked += len(names)
    assert checked > 40


def test_a_choice_may_be_in_any_case_and_keeps_its_own(monkeypatch):
    monkeypatch.setitem(BACKBONES, "Lab/FaceNet", "")
    assert (
        load_config(settings=["backbone.imagenet=lab/facenet"]).backbone.imagenet == "Lab/FaceNet"
    )


def test_only_a_runs_own_config_replaces_the_preset(tmp_path):
    config = load_config("paper")
    store_config(config, tmp_path)
    copy = (tmp_path / "config.toml").rename(tmp_path / "copy.toml")
    copy.write_text(copy.read_text().replace("jitter = 0.0\n", ""))  # as if added since
    assert load_config("cpu", copy) == config

    copy.write_text(copy.read_text().replace("format_version = 1\n", ""))
    assert load_config("cpu", copy).jitter == load_config("cpu").jitter > 0
    (tmp_path / "run.json").touch()  # the first release's carry no version
    assert load_config("cpu", copy.rename(tmp_path / "config.toml")).jitter == 0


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
        ("prn.epochs=1e308", "prn.epochs is 1e"),
        ("prn.units=99999999999", "prn.units is 9"),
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
