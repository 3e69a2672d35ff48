"""The weight of the mix, and the faces that choose it."""

import numpy as np
import pytest

import data_tools
import prn_keras
from prn_keras.inference.distances import unit_rows
from prn_keras.inference.embedder import Embedder
from prn_keras.training.data.batches import Batches
from prn_keras.training.mixing import Branches, _best_weight
from prn_keras.training.start import Start

LABELS = np.repeat(range(40), 6)


def branch(noise, seed):
    rng = np.random.default_rng(seed)
    return unit_rows(rng.normal(size=(40, 16))[LABELS] + noise * rng.normal(size=(240, 16)))


@pytest.mark.parametrize(("noise", "low", "high"), [(100, 0, 0.05), (2, 0.05, 0.3), (1, 0.3, 0.5)])
def test_the_weight_follows_what_the_prn_adds(noise, low, high):
    both = Branches(branch(1, 0), branch(noise, 1), np.arange(240), LABELS)
    assert low <= _best_weight(both, both, 0.5) <= high


def test_people_set_aside_never_train_or_validate(prepared, tiny_config, monkeypatch):
    monkeypatch.setattr("prn_keras.training.data.selection.FEWEST_SET_ASIDE", 2)
    with data_tools.PreparedSet(prepared) as stored:
        batches = Batches(stored, tiny_config(), strangers=0.34)
        used = [batches.training("prn", step) for step in range(20)] + list(batches.validation())
    strangers = set(batches.labels[batches.strangers_faces])
    assert len(strangers) == 2
    assert set(np.concatenate([batch["labels"] for batch in used])) == set(range(6)) - strangers


def test_only_people_new_to_the_backbone_are_set_aside(runs):
    assert Start.of(runs / "A", None).has_met(["S1", "Zed"])
    assert not Start.of(runs / "A", None).has_met(["Zed"])
    assert Start.of(None, runs / "A").has_met(["Zed"])


@pytest.mark.slow
def test_a_mixed_model_exports_and_explains(runs, prepared, faces, photos, tmp_path):
    settings = {"max_steps": 8, "batch_size": 16, "prn.units": 16, "identity_state.cells": 8}
    run = prn_keras.train(
        "C",
        prepared,
        tmp_path,
        prn_keras.load_config("demo", None, settings),
        backbone=runs / "A",
        devices=1,
    )
    weight, rows = run["mix_weight"], Embedder.load(tmp_path).embed_faces(faces)
    a, prn = (
        Embedder.load(runs / "A").embed_faces(faces),
        Embedder.load(tmp_path, "relational").embed_faces(faces),
    )
    np.testing.assert_allclose(
        rows, np.c_[np.sqrt(1 - weight) * a, np.sqrt(weight) * prn], atol=1e-4
    )
    assert run["validation_accuracy"]["fusion"] > 0.8
    assert prn_keras.explain(tmp_path, photos / "s1/1.pgm").pairs[0][0].effect > 0
