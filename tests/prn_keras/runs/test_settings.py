import re
from pathlib import Path

import pytest

from data_tools import InputError
from prn_keras import load_config
from prn_keras.runs.effects import idle_settings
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
            "2 for the PRN, else 1",
        ):
            values = re.findall(r"\[.*\]|[^, ]+", texts)
            as_written = [f"{n}={value}" for n, value in zip(names, values, strict=True)]
            assert load_config("paper", None, as_written).flat() == paper
            checked += len(names)
    assert checked > 40


@pytest.mark.parametrize("preset", PRESETS)
def test_a_setting_changes_only_itself_and_a_preset_has_no_idle_one(preset):
    before, paper = load_config(preset), load_config("paper").flat()
    for name, value in paper.items():
        assert load_config(preset, None, {name: value}).flat() == before.flat() | {name: value}
    idle = idle_settings(before).keys() - {"fusion.faces_per_person"}  # the plain name sets it too
    assert all(before.flat()[name] == paper[name] for name in idle)


def test_only_a_runs_own_config_replaces_the_preset(tmp_path):
    store_config(config := load_config("paper"), tmp_path)
    file = tmp_path / "config.toml"
    file.write_text(file.read_text().replace("jitter = 0.0\n", ""))  # as if added since
    assert load_config("cpu", file) == config
    file.write_text(file.read_text().replace("format_version = 3\nplugins = []\n", ""))
    assert load_config("cpu", file).recipe.jitter == load_config("cpu").recipe.jitter > 0


@pytest.mark.parametrize("preset", PRESETS)
def test_set_beats_the_file_which_beats_the_preset(preset, tmp_path):
    file = tmp_path / "mine.toml"
    file.write_bytes("\ufeffseed = 1\r\n[PRN]\r\nunits = 7\r\nDepth = 2\r\n".encode())
    config = load_config(preset, file, ["prn.units=9", "mirror=False", "fusion.loss = ArcFace"])
    changes = {"seed": 1, "prn.depth": 2, "prn.units": 9, "mirror": False, "fusion.loss": "arcface"}
    assert config.flat() == load_config(preset).flat() | changes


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
    assert {name.rpartition(".")[2] for name in Config().flat()} <= documented


def test_a_plain_faces_per_person_sets_every_stages(tmp_path):
    def of_stages(config):
        return [value for name, value in config.flat().items() if "faces_per_person" in name]

    (file := tmp_path / "mine.toml").write_text("faces_per_person = 3\nprn.faces_per_person = 5")
    assert of_stages(load_config("paper")) == [1, 1, 2, 1]
    assert of_stages(load_config("paper", file)) == [3, 3, 5, 3]
    assert of_stages(load_config("paper", file, ["faces_per_person=4"])) == [4, 4, 4, 4]


def test_an_earlier_runs_config_keeps_its_batches_and_the_full_weight_of_eq_6(tmp_path):
    (file := tmp_path / "config.toml").write_text("format_version = 2\nfaces_per_person = 4")
    expected = load_config("paper", None, {"faces_per_person": 4, "prn.pairwise_warmup": 0})
    assert load_config("cpu", file) == expected
