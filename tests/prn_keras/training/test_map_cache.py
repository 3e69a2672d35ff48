import numpy as np
import pytest

from data_tools import InputError, PreparedSet
from prn_keras import build_backbone
from prn_keras.models.backbones.contract import Backbone
from prn_keras.training.data.batches import Batches
from prn_keras.training.data.caching import cache_for


@pytest.fixture
def cached(prepared, tiny_config):
    with PreparedSet(prepared) as stored:

        def cache(backbone, folder, **settings):
            batches = Batches(stored, tiny_config(settings).recipe)
            cache_for("prn", ["prn"], backbone, batches, folder)
            return batches.cache

        yield cache


def small_backbone():
    return Backbone(build_backbone(blocks=[1], width=2, stem_stride=8))


def test_a_kept_cache_serves_only_the_runs_that_would_make_the_same(cached, tmp_path, monkeypatch):
    first, second, folder = small_backbone(), small_backbone(), tmp_path / "maps"
    cases = [
        (first, {}),
        (second, {}),
        (first, {"mirror": False}),
        (first, {"occlusion": 0.5}),
        (first, {"occlusion": 0.5, "seed": 1}),
    ]
    expected = [cached(backbone, folder, **settings) for backbone, settings in cases]
    assert len(list(folder.iterdir())) == len(cases)

    monkeypatch.delattr(Batches, "cache_maps")
    for (backbone, settings), maps in zip(cases, expected, strict=True):
        np.testing.assert_equal(cached(backbone, folder, **settings), maps)
    np.testing.assert_equal(cached(first, folder, seed=7), expected[0])


def test_a_cut_cache_is_named(cached, tmp_path):
    cached(backbone := small_backbone(), tmp_path)
    (file,) = tmp_path.glob("*.safetensors")
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match=f"{file.name}: damaged; delete it"):
        cached(backbone, tmp_path)
