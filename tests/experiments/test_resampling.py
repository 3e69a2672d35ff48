import numpy as np
import pytest
from comparison.resampling import Pairs, accuracy, difference, error_rates, times_drawn
from sklearn.metrics import roc_curve

PEOPLE, PHOTOS = 30, 6


def every_pair(rng, noise):
    labels = np.repeat(range(PEOPLE), PHOTOS)
    spread = noise * rng.uniform(0.5, 1.5, PEOPLE)[labels, None]  # some people are harder
    rows = rng.normal(size=(PEOPLE, 8))[labels] + spread * rng.normal(size=(len(labels), 8))
    i, j = np.triu_indices(len(rows), 1)
    return np.linalg.norm(rows[i] - rows[j], axis=1), Pairs(labels[i], labels[j], PEOPLE)


def test_a_replicate_is_the_roc_of_the_people_drawn():
    distances, pairs = every_pair(np.random.default_rng(0), 0.6)
    rates = error_rates(distances, pairs)
    for n, draws in enumerate(times_drawn(PEOPLE)[:5].astype(int)):
        same = pairs.first == pairs.second
        copies = np.where(same, draws[pairs.first], draws[pairs.first] * draws[pairs.second])
        far, tar, _ = roc_curve(same.repeat(copies), -distances.repeat(copies))
        assert rates["eer"].replicates[n] == pytest.approx(np.interp(1, far + tar, far), abs=2e-3)
        assert rates["tar"].replicates[n] == pytest.approx(tar[far <= 0.01].max(), abs=1e-3)


def test_the_interval_matches_the_spread_over_fresh_sets_of_people():
    eers = [error_rates(*every_pair(np.random.default_rng(n), 0.6))["eer"] for n in range(40)]
    true_deviation = np.std([eer.value for eer in eers])
    assert np.mean([np.std(eer.replicates) for eer in eers]) == pytest.approx(true_deviation, 0.3)


def test_a_difference_is_paired_and_counts_people_not_faces():
    labels = np.repeat(range(100), 50)
    pairs, rng = Pairs(labels, labels, 100), np.random.default_rng(0)
    before = rng.random(100) < 0.5
    gained = ~before & (rng.random(100) < 0.2)
    change, margin = difference(*(accuracy(r[labels], pairs) for r in (before | gained, before)))
    assert change == pytest.approx(gained.mean())
    assert margin == pytest.approx(1.96 * gained.std() / 10, rel=0.15)


def test_too_few_pairs_give_no_figure():
    distances, pairs = every_pair(np.random.default_rng(0), 0.6)
    two_people = pairs.second < 2
    assert error_rates(distances[two_people], pairs.where(two_people)) == {}
