import pytest

import prn_keras


@pytest.fixture
def named(reference, tmp_path, monkeypatch):
    """The real MobileFaceNet, with the calibration that it comes with."""
    (folder := tmp_path / "models").mkdir()
    for file in [*reference("models").iterdir(), reference("face_landmark.tflite")]:
        (folder / file.name).symlink_to(file)
    monkeypatch.setenv("PRN_MODELS", str(folder))
    return prn_keras.Recognizer.load("mobilefacenet")
