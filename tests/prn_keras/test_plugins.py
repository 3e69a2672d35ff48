"""A loss, a relation layer and a backbone from the user's own files."""

import re
import subprocess
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from seeding import SEED, python

import prn_keras
from data_tools import InputError
from prn_keras import plugins

ROOT = Path(__file__).parents[2]
ATTENTION = ROOT / "experiments/attention_relations.py"
pytestmark = pytest.mark.usefixtures("own_registries")


@pytest.mark.slow
def test_the_examples_train_evaluate_export_and_report(prepared, photos, tmp_path, prn, refused):
    mine, run = tmp_path / "mine.py", tmp_path / "run"
    page = (ROOT / "docs/extending.md").read_text()
    mine.write_text("".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    loaded = "--plugin", mine, "--plugin", ATTENTION
    settings = ["backbone.network=plain", "backbone.loss=normface", "prn.relations=attention"]
    settings += ["prn.units=8", "max_steps=12", "fusion.kind=dense", "fusion.units=8"]
    settings += [f"seed={SEED}"]
    outcome = prn(
        *("train", "--model", "C", "--preset", "demo", "--data", prepared, "--out", run),
        *("--devices", 1, *loaded, *(word for each in settings for word in ("--set", each))),
    )
    assert outcome.status == 0, outcome.err
    for stage in ("backbone", "prn"):
        loss = pd.read_csv(run / "metrics.csv").set_index("stage").loss[stage]
        assert loss.iloc[-3:].mean() < loss.iloc[:3].mean()
    assert prn("export", run, tmp_path / "m.onnx", "--format", "onnx", *loaded).status == 0
    rows = [prn_keras.embed(m, photos / "s1").embeddings for m in (run, tmp_path / "m.onnx")]
    np.testing.assert_allclose(*rows, atol=1e-3)
    assert "not Eq. 2's sum" in refused(
        "explain", run, photos / "s1/1.pgm", "--out", tmp_path / "e.png"
    )

    without_plugins = python(WITHOUT_PLUGINS, run, prepared, tmp_path)
    done = subprocess.run(without_plugins, capture_output=True, text=True)
    assert done.stdout.split()[-4:] == ["0", "0", "1", "1"], done.stderr
    assert "needs the plugin attention_relations" in done.stderr
    assert "the plugin attention_relations and mine" in done.stderr


WITHOUT_PLUGINS = """
import sys
from prn_keras.cli import main
run, data, out = sys.argv[1:]
statuses = [
    main(["evaluate", "folder", data, "--model", run]),
    main(["report", run, "--out", f"{out}/r.html"]),
    main(["export", run, f"{out}/again.onnx", "--format", "onnx"]),
    main(["train", "--model", "C", "--data", data, "--out", f"{out}/again",
          "--config", f"{run}/config.toml"]),
]
print(*statuses)
"""


def test_attention_is_the_weighted_sum_over_all_pairs():
    plugins.load_plugin(str(ATTENTION))
    rng, layer = np.random.default_rng(SEED), plugins.RELATIONS["attention"](3, 1)
    local, cells = rng.normal(size=(1, 5, 4)).astype("float32"), np.arange(5)[None]
    layer(local, cells)
    layer.p.assign(p := rng.normal(size=3))
    u, v, first, second = np.split(layer.project(local).numpy()[0], 4, axis=1)
    pairs = list(np.ndindex(5, 5))
    weights = [np.exp(p @ (u[i] * v[j])) for i, j in pairs]
    expected = np.average([first[i] * second[j] for i, j in pairs], axis=0, weights=weights)
    np.testing.assert_allclose(layer(local, cells)[0], expected, atol=1e-5)


def test_a_broken_contract_is_refused_before_any_work(prepared, tiny_config, tmp_path):
    class NoScores(prn_keras.Classifier):
        def call(self, features, labels, pose=None, scores=None):
            return features

    class NoScalar(NoScores):
        def scores(self, features):
            return features[:, : self.classes]

    class Unpooled(prn_keras.RelationLayer):
        def call(self, local_features, cells, state=None, training=None):
            return local_features

    for name, wrong, message in (
        ("mine", keras.layers.Dense, "subclass of prn_keras.Classifier"),
        ("mine", NoScores, "must define `scores`"),
        ("CosFace", NoScalar, "name is taken"),
    ):
        with pytest.raises(InputError, match=message):
            prn_keras.register_loss(name)(wrong)
    prn_keras.register_loss("Mine")(NoScalar)
    prn_keras.register_relations("mine")(Unpooled)
    for setting, message in (("prn.loss", "a scalar"), ("prn.relations", r"\(N, units\)")):
        with pytest.raises(InputError, match=f"{setting}=mine: `call` must return {message}"):
            prn_keras.train(
                "B", prepared, tmp_path / "run", tiny_config({setting: "mine"}), devices=1
            )
    assert not (tmp_path / "run").exists()


def test_a_plugin_that_fails_to_load_gets_one_line(tmp_path, refused):
    (tmp_path / "bad.py").write_text("import keras\n1 / 0\n")
    for plugin, message in (
        (tmp_path / "bad.py", "line 2: ZeroDivisionError"),
        (tmp_path / "absent.py", "no such file"),
        ("no_such_module", "No module named"),
    ):
        assert message in refused("export", tmp_path, tmp_path / "out", "--plugin", plugin)
