"""The relations can be learnt, so a result in which they add nothing is no sign of a bug."""

import numpy as np
import positive_control as task
import pytest
from seeding import SEED

import prn_keras


def test_only_the_pairing_of_a_faces_parts_says_who_it_is():
    rng = np.random.default_rng(SEED)
    people = task.every_person(rng)
    partners = {tuple((person[:, None] == person).ravel()) for person in people}
    assert len(partners) == 105

    faces = task.draw_faces(people, rng)
    x, y = faces["landmarks"][:, np.arange(8) * 9].astype(int).transpose(2, 0, 1)
    parts = faces["image"][np.arange(105)[:, None], y, x]
    np.testing.assert_allclose(parts[..., :8], [np.sqrt(8) * np.eye(8)] * 105, rtol=1e-6)
    key_distances = np.linalg.norm(parts[:, :, None, 8:] - parts[:, None, :, 8:], axis=3)
    are_paired = people[:, :, None] == people[:, None, :]
    assert key_distances[are_paired].max() < 0.8 < 2 < key_distances[~are_paired].mean()


@pytest.mark.slow
@pytest.mark.parametrize("head", task.HEADS)
def test_the_prn_alone_solves_a_task_of_relations(head, seed):
    config = prn_keras.load_config("paper", None, {"prn.units": task.UNITS, "seed": seed})
    eer = task.unseen_peoples_eer(config.changed(task.HEADS[head]))
    if head == "PRN":
        assert eer < 0.15
    else:
        assert eer > 0.25
