import numpy as np
import pytest

import prn_keras
from data_tools.faces.face import face_inputs
from prn_keras.inference.explanation import Relations
from prn_keras.inference.saved_model import SavedModel


@pytest.fixture(scope="module")
def model(runs):
    return SavedModel(runs / "C/saved_model")


def test_with_nothing_removed_it_is_the_models_embedding(model, faces):
    expected = model.embed(face_inputs(faces[:1]))
    np.testing.assert_allclose(Relations(model, faces[0]).embedding, expected, atol=1e-5)


@pytest.mark.parametrize("face", [0, 25, 48])
def test_the_top_pairs_move_the_result_more_than_random_ones(model, faces, face):
    ours, other = Relations(model, faces[face]), Relations(model, faces[11])
    rng = np.random.default_rng(0)
    random = [rng.choice(len(ours.rows), 10, replace=False) for _ in range(50)]

    def without(top):
        return ours.without(np.stack([ours.rows[rows].sum(axis=0) for rows in [top, *random]]))

    moves = np.linalg.norm(without(np.argsort(-ours.effects())[:10]) - ours.embedding, axis=1)
    assert moves[0] > moves[1:].max()
    distances = np.sum(
        (without(np.argsort(-ours.effects(other))[:10]) - other.embedding) ** 2, axis=1
    )
    assert distances[0] < distances[1:].min()


def test_the_picture_and_its_numbers(runs, photos, tmp_path, refused):
    first, second = photos / "s1/1.pgm", photos / "s2/1.pgm"
    found = prn_keras.explain(runs / "B", first, second, out=tmp_path / "pairs.png")
    assert (tmp_path / "pairs.png").read_bytes().startswith(b"\x89PNG")
    assert (found.grid, len(found.pairs)) == ((9, 9), 2)
    sizes = [abs(pair.effect) for pair in found.pairs[0]]
    assert sizes == sorted(sizes, reverse=True)
    eyes = next(pair for pair in found.pairs[0] if pair.parts == ("left eye", "right eye"))
    assert eyes.points[:, 1] == pytest.approx([42, 42], abs=3)
    assert "model A, which has no relations" in refused(
        "explain", runs / "A", first, "--out", tmp_path / "a.png"
    )
