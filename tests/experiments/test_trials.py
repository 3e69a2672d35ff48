import numpy as np
from try_recipe import score_held_out

from data_tools import PreparedSet


def test_a_trial_scores_only_held_out_people_and_clutter_spares_their_faces(prepared, faces):
    asked = []

    def embed(batch, mirror=False):
        asked.append(np.stack([face.image for face in batch]).astype(float))
        return {"embedding": np.repeat(np.eye(2), 10, axis=0)}

    with PreparedSet(prepared) as stored:
        score_held_out(embed, stored)
        labels = stored.index().labels
    plain, _, in_clutter = asked
    held_out = [face.image for face, label in zip(faces, labels, strict=True) if label in (0, 5)]
    assert sorted(plain.sum(axis=(1, 2, 3))) == sorted(image.sum() for image in held_out)

    change = np.abs(in_clutter - plain)
    assert change[:, 50:90, 50:90].mean() < 2
    assert change[plain == 0].mean() > 50
