import json
import re

import cv2
import face_graphs
import huggingface_hub
import keras
import numpy as np
import onnxruntime
import pooch
import pytest
import tensorflow as tf
from keras import layers
from scipy.spatial.distance import pdist

import prn_keras
from data_tools.errors import InputError
from prn_keras.export.saved_model import for_inference
from prn_keras.inference.distances import unit_rows
from prn_keras.inference.embedder import Embedder
from prn_keras.models.backbones.scalings import SCALINGS
from prn_keras.models.face_model import FaceModel
from prn_keras.models.importing.backbone import imported_backbone
from prn_keras.models.importing.onnx_operators import OPERATORS
from prn_keras.models.loading import load_face_model
from prn_keras.runs.folder import finished_run
from prn_keras.workflows import import_model

# Each family, its --input, and the pixel on which its map's first cell is centred.
FAMILIES = [
    (face_graphs.iresnet, "insightface", 0.5),
    (face_graphs.mobilenet_from_mxnet, "pixels", 0.5),
    (face_graphs.mobilefacenet, "imagenet", 0.5),
    (face_graphs.squeeze_and_excite, "unit", 10.5),
]
AS_PUBLISHED = {
    "insightface": lambda p: (p - 127.5) / 127.5,
    "imagenet": lambda p: (p / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
    "pixels": lambda p: p,
    "unit": lambda p: p / 255,
}


@pytest.fixture(scope="module")
def pixels(faces):
    return np.stack([cv2.resize(face.image, (112, 112)) * [1, 0.8, 0.6] for face in faces[::15]])


def by_onnx_runtime(file, inputs):
    session = onnxruntime.InferenceSession(file)
    (wanted,) = session.get_inputs()
    batches = np.split(
        inputs.astype("float32").transpose(0, 3, 1, 2), 4 if wanted.shape[0] == 1 else 1
    )
    return unit_rows(
        np.concatenate([session.run(None, {wanted.name: batch})[0] for batch in batches])
    )


@pytest.mark.parametrize(("family", "scaling", "offset"), FAMILIES)
def test_each_family_computes_what_onnx_runtime_does_and_can_train(
    family, scaling, offset, pixels, tmp_path
):
    file = family(tmp_path / "m.onnx")
    backbone, _ = imported_backbone(file, SCALINGS[scaling], False, None)
    assert (backbone.map_shape[:2], backbone.grid) == ((7, 7), ((16, 16), (offset, offset)))
    FaceModel(backbone).as_keras().save(tmp_path / "m.keras")
    model, image = (
        for_inference(load_face_model(tmp_path / "m.keras")),
        (pixels / 255).astype("float32"),
    )
    expected = by_onnx_runtime(file, AS_PUBLISHED[scaling](pixels))
    assert pdist(expected).min() > 1e-3
    np.testing.assert_allclose(model({"image": image})["embedding"], expected, atol=1e-4)

    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(backbone(image)[1][:, 0])
    gradients = tape.gradient(loss, backbone.network.trainable_weights)
    assert all(np.any(gradient) for gradient in gradients)


@pytest.mark.slow
def test_mobilefacenet_tells_orls_people_apart_as_it_does_in_onnx_runtime(
    reference, pixels, photos, tmp_path
):
    file = reference("models/mobilefacenet.onnx")
    run = prn_keras.import_model(file, tmp_path / "run", input="imagenet")
    assert run["imported"]["map_shape"] == [7, 7, 512]
    found = Embedder.load(tmp_path / "run").network({"image": (pixels / 255).astype("float32")})
    np.testing.assert_allclose(
        found, by_onnx_runtime(file, AS_PUBLISHED["imagenet"](pixels)), atol=1e-4
    )
    assert prn_keras.evaluate("folder", photos, model=tmp_path / "run")["eer"] < 0.02


def test_blue_first_and_an_earlier_map(pixels, tmp_path):
    file = face_graphs.iresnet(tmp_path / "m.onnx")
    with pytest.raises(InputError, match=r"has no map 'x'.* prelu\d+ \(14×14\)") as refusal:
        imported_backbone(file, SCALINGS["unit"], True, "x")
    name = re.search(r"(\w+) \(14×14", str(refusal.value))[1]
    backbone, _ = imported_backbone(file, SCALINGS["unit"], True, name)
    assert (backbone.map_shape, backbone.grid.stride) == ((14, 14, 4), (8, 8))
    expected = by_onnx_runtime(file, pixels[..., ::-1] / 255)
    np.testing.assert_allclose(unit_rows(backbone(pixels / 255)[1]), expected, atol=1e-4)


def test_a_keras_network_with_a_nested_base(pixels, tmp_path):
    convolutions = [layers.Conv2D(4, 3, 2, "same"), layers.Conv2D(4, 5, 4)]
    base = keras.Sequential([keras.Input((112, 112, 3)), *convolutions], name="base")
    theirs = keras.Sequential([keras.Input((112, 112, 3)), base, layers.Flatten(), layers.Dense(8)])
    theirs.save(tmp_path / "m.keras")
    backbone, name = imported_backbone(tmp_path / "m.keras", SCALINGS["pixels"], False, None)
    assert (name, backbone.grid) == ("base", ((8, 8), (5.5, 5.5)))
    np.testing.assert_allclose(backbone(pixels / 255)[1], theirs(pixels), rtol=1e-3, atol=1e-2)
    backbone.freeze_early_stages(-1)
    assert [w.shape[-1] for w in backbone.network.trainable_weights] == [4, 4, 8, 8]


def test_what_cannot_be_imported_is_named_and_leaves_nothing(tmp_path, refused, monkeypatch):
    def message(file, *flags):
        return refused("import", file, tmp_path / "out/run", *(flags or ["--input", "unit"]))

    good, file = face_graphs.iresnet(tmp_path / "good.onnx"), tmp_path / "m.onnx"
    assert "say what it expects with --input" in message(good, "--bgr")
    assert "no such file" in message(tmp_path / "absent.onnx")
    for share in (0, 0.5, 0.999):
        file.write_bytes(good.read_bytes()[: int(share * good.stat().st_size)])
        assert "m.onnx: not a whole ONNX file" in message(file)
    g = face_graphs.Graph()
    x = g.conv("data", 3, 4)
    assert "not a vector" in message(g.save(file, x))
    assert "1 inputs and 2 outputs" in message(g.save(file, x, g("Flatten", x)))
    assert "operator Softplus is not supported" in message(
        g.save(file, g("Flatten", g("Softplus", x)))
    )
    g.size = 224
    assert "it takes 224×224×3" in message(g.save(file, x))
    keras.Sequential([keras.Input((112, 112, 3)), layers.Lambda(lambda x: x)]).save(
        tmp_path / "m.keras"
    )
    assert "cannot be loaded" in message(tmp_path / "m.keras")
    monkeypatch.setitem(OPERATORS, "PRelu", lambda node, x, slope: x)
    assert "the original disagree" in message(good)
    assert not (tmp_path / "out").exists()
    assert "not overwritten" in refused("import", good, tmp_path, "--input", "unit")


@pytest.mark.slow
def test_sface_brings_its_scaling_checksum_and_threshold(
    site, photos, tmp_path, monkeypatch, prn, refused
):
    file, known = (
        face_graphs.mobilenet_from_mxnet(site.folder / "m.onnx"),
        import_model.KNOWN_MODELS["sface"],
    )
    served = known.file._replace(url=f"{site.url}/m.onnx")
    monkeypatch.setitem(import_model.KNOWN_MODELS, "sface", known._replace(file=served))
    assert "could not get SFace" in refused("import", "sface", tmp_path / "run")

    served = served._replace(sha256=pooch.file_hash(str(file)))
    monkeypatch.setitem(import_model.KNOWN_MODELS, "sface", known._replace(file=served))
    assert prn("import", "sface", tmp_path / "run").status == 0
    assert finished_run(tmp_path / "run")["imported"]["input"] == "pixels"
    outcome = prn("verify", tmp_path / "run", photos / "s1/1.pgm", photos / "s1/2.pgm", "--json")
    assert 1 - json.loads(outcome.out)["threshold"] / 2 == pytest.approx(0.363)


def test_a_file_on_the_hub(tmp_path, monkeypatch, refused):
    asked, file = [], face_graphs.iresnet(tmp_path / "m.onnx")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *a: asked.append(a) or file)
    source = "hf://lab/faces/onnx/m.onnx"
    assert f"{source}: has no map" in refused(
        "import", source, tmp_path / "run", "--input", "unit", "--map", "x"
    )
    assert asked == [("lab/faces", "onnx/m.onnx")]
    assert "hf://owner/repo/file" in refused(
        "import", "hf://m.onnx", tmp_path / "run", "--input", "unit"
    )
