import json
import os
import shutil

import keras
import numpy as np
import onnxruntime
import pytest

import prn_keras
from prn_keras.export.folding import fold_batch_norm
from prn_keras.export.lstm import hoist_lstm_inputs
from prn_keras.inference.embedder import Embedder


@pytest.mark.slow
@pytest.mark.parametrize(("model", "all_large"), [("A", 0), ("B", 0), ("C", 0), ("C", 1)])
def test_onnx_matches_tensorflow_on_real_faces(
    runs, faces, tmp_path, monkeypatch, model, all_large
):
    if all_large:  # as at the paper's size, the weights go round the converter
        monkeypatch.setattr("prn_keras.export.onnx.LARGE", 100)
    prn_keras.export_model(runs / model, tmp_path / "m.onnx", "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    inputs = {"image": np.stack([face.image for face in faces[::9]]).astype("float32") / 255}
    if model != "A":
        inputs["landmarks"] = np.stack([face.landmarks for face in faces[::9]])
    expected = Embedder.load(runs / model).embed_faces(faces[::9])
    for size in (1, 7):
        (found,) = session.run(["embedding"], {name: x[:size] for name, x in inputs.items()})
        np.testing.assert_allclose(found, expected[:size], atol=1e-4)
    as_model = Embedder.load(tmp_path / "m.onnx")
    np.testing.assert_allclose(as_model.embed_faces(faces[::9]), expected, atol=1e-4)
    assert as_model.maker == Embedder.load(runs / model).maker
    metadata = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata == json.loads((runs / model / "saved_model/assets.extra/prn.json").read_text())


def test_folding_keeps_the_function_and_spares_a_shared_convolution():
    image = keras.Input((6, 6, 3))
    shared = keras.layers.Conv2D(4, 3)(
        keras.layers.BatchNormalization(center=False)(keras.layers.Conv2D(4, 1)(image))
    )
    network = keras.Model(
        image, keras.layers.Add()([keras.layers.BatchNormalization()(shared), shared])
    )
    rng = np.random.default_rng(0)
    network.set_weights([rng.uniform(0.5, 1.5, w.shape) for w in network.get_weights()])
    folded, images = fold_batch_norm(network), rng.random((2, 6, 6, 3), "float32")
    assert len(folded.layers) == len(network.layers) - 1
    np.testing.assert_allclose(folded(images), network(images), rtol=1e-5)


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("batch_size", [1, 5])
def test_hoisted_lstms_match_keras(faces, depth, batch_size):
    stock = prn_keras.build_identity_state((9, 9, 6), cells=7, depth=depth, units=16)
    rng = np.random.default_rng(0)
    for weight in stock.trainable_weights:
        weight.assign(rng.normal(0, 0.5, weight.shape))
    landmarks = np.stack([face.landmarks for face in faces[::11][:batch_size]])
    inputs = [rng.normal(size=(batch_size, 9, 9, 6)).astype("float32"), landmarks]
    assert np.any(stock(inputs))
    np.testing.assert_allclose(hoist_lstm_inputs(stock)(inputs), stock(inputs), atol=1e-5)


def test_a_cut_saved_model_is_not_exported(runs, tmp_path, refused):
    run = shutil.copytree(runs / "A", tmp_path / "A")
    os.truncate(run / "saved_model/variables/variables.data-00000-of-00001", 999)
    assert "damaged" in refused("export", run, tmp_path / "out")
    assert os.listdir(tmp_path) == ["A"]
