import numpy as np
from try_recipe import CHANGES, changed, held_out_faces

from data_tools import PreparedSet


def test_a_trial_scores_only_held_out_people(prepared, faces):
    with PreparedSet(prepared) as stored:
        scored, _, _ = held_out_faces(stored)
        labels = stored.index().labels
    held_out = [face for face, label in zip(faces, labels, strict=True) if label in (0, 4)]
    assert sorted(face.jpeg for face in scored) == sorted(face.jpeg for face in held_out)


def test_clutter_spares_the_faces(faces):
    plain = np.stack([face.image for face in faces[:20]]).astype(float)
    cluttered = changed(faces[:20], CHANGES["frontal in clutter"])
    change = np.abs(np.stack([face.image for face in cluttered]) - plain)
    assert change[:, 50:90, 50:90].mean() < 2
    assert change[plain == 0].mean() > 50
