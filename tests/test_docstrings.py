"""Every public name has a docstring with an example, and the examples run."""

import doctest
import shutil

import face_graphs
import keras
import numpy as np
import pytest

import data_tools
import prn_keras
from prn_keras.models.backbones.imagenet import download_weights

PUBLIC = {name: package for package in (data_tools, prn_keras) for name in package.__all__}


@pytest.fixture
def home(runs, model, photos, prepared, orl, tmp_path, monkeypatch):
    """The working folder, with what the examples name."""
    monkeypatch.chdir(tmp_path)
    for name, folder in {"runs": runs, "exported": model, "prepared": prepared}.items():
        shutil.copytree(folder, name)
    (tmp_path / "photos").symlink_to(photos)
    for n in range(11, 21):
        shutil.copytree(orl / f"s{n}", f"other_people/s{n}", ignore=lambda _, names: names[3:])
    face_graphs.mobilefacenet(tmp_path / "theirs.onnx")


@pytest.mark.usefixtures("home", "own_registries")
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_of_a_public_name(name):
    if name == "build_imagenet_backbone":
        try:
            download_weights("timm/resnet18.a1_in1k")
        except data_tools.InputError:
            pytest.skip("needs the Hugging Face Hub")
    names = {each: getattr(package, each) for each, package in PUBLIC.items()}
    names |= {"np": np, "keras": keras, "__name__": "example"}
    example = doctest.DocTestParser().get_doctest(names[name].__doc__, names, name, None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert (result.attempted > 0, result.failed) == (True, 0)
