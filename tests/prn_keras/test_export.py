import json

import keras
import numpy as np
import onnxruntime
import pytest

import prn_keras
from prn_keras.export.folding import fold_batch_norm
from prn_keras.saved_model import SavedModel


@pytest.mark.parametrize("model", "ABC")
def test_onnx_matches_tensorflow_on_real_faces(runs, faces, tmp_path, model):
    prn_keras.export_model(runs / model, tmp_path / "m.onnx", "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    inputs = {"image": np.stack([face.image for face in faces[::9]]).astype("float32") / 255}
    if model != "A":
        inputs["landmarks"] = np.stack([face.landmarks for face in faces[::9]])
    expected = SavedModel(runs / model / "saved_model").embed_faces(faces[::9])
    for size in (1, 7):
        (found,) = session.run(["embedding"], {name: x[:size] for name, x in inputs.items()})
        np.testing.assert_allclose(found, expected[:size], atol=1e-4)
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
