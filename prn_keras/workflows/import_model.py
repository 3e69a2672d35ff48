"""`import_model`: a pretrained face network becomes a finished run of model A."""

from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import pooch

from data_tools.downloads import KnownFile, on_the_hub
from data_tools.errors import InputError
from data_tools.faces.alignment import CROP_SIZES
from data_tools.faces.preparation import Preparation
from data_tools.writing import check_new_folder, written_aside
from prn_keras.models.backbones.scalings import SCALINGS
from prn_keras.runs.description import stored_fields
from prn_keras.runs.folder import METRICS_COLUMNS, METRICS_FILE, finished_run
from prn_keras.runs.presets import store_config
from prn_keras.runs.settings import Config


class KnownModel(NamedTuple):
    file: KnownFile
    input: str
    threshold: float
    threshold_from: str


KNOWN_MODELS = {
    "sface": KnownModel(
        on_the_hub(
            "SFace",
            "opencv/face_recognition_sface",
            "face_recognition_sface_2021dec.onnx",
            "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
            "SOURCE, with --input pixels",
        ),
        input="pixels",
        threshold=2 - 2 * 0.363,
        threshold_from="OpenCV's cosine of 0.363",
    )
}


def import_model(
    source: str | PathLike[str],
    out: str | PathLike[str],
    *,
    input: str | None = None,
    bgr: bool = False,
    map: str | None = None,
    landmarks: str | None = None,
    detector: str = "mtcnn",
) -> dict[str, Any]:
    """Turn a pretrained face network into the run `out`, made of trainable Keras layers.

    Args:
        source: An .onnx or .keras file, "hf://owner/repo/file", or "sface".
        input: What the network expects of a pixel p in 0..255: "insightface" is
            (p − 127.5) / 127.5, "imagenet" uses that set's mean and deviation, "pixels" is p, and
            "unit" p / 255. Only "sface" brings its own.
        bgr: The network expects blue first.
        map: The tensor or layer that the PRN reads. By default, the last with rows and columns.
        landmarks, detector: How its faces are to be made, as for `data_tools.prepare`.

    Returns what the run's `run.json` holds.
    """
    out, known = Path(out), KNOWN_MODELS.get(str(source).lower())
    if known and (bgr or input not in (None, known.input)):
        raise InputError(f"{source} takes RGB with --input {known.input}; leave both flags out")
    if (input := known.input if known else input) not in SCALINGS:
        raise InputError(
            f"{source}: say what it expects with --input {'|'.join(SCALINGS)}; "
            "a wrong scaling gives poor embeddings and no error, so none is assumed"
        )
    preparation = Preparation.chosen("arcface", landmarks, detector)
    check_new_folder(out)
    file = known.file.fetch() if known else _file_of(str(source))
    from prn_keras.models.face_model import FaceModel
    from prn_keras.models.importing.backbone import imported_backbone
    from prn_keras.training.saving.finishing import export_run, save_keras

    try:
        backbone, map = imported_backbone(file, SCALINGS[input], bgr, map)
    except InputError as error:
        raise InputError(f"{source}: {str(error).removeprefix(f'{file}: ')}") from error
    align = next(name for name, size in CROP_SIZES.items() if size == backbone.size)
    origin = {
        "source": str(source),
        "sha256": pooch.file_hash(str(file)),
        "input": input,
        "bgr": bgr,
    }
    origin |= {
        "map": map,
        "map_shape": backbone.map_shape,
        **backbone.grid._asdict(),
        "tuned": False,
    }
    run: dict[str, Any] = {
        "model": "A",
        **asdict(replace(preparation, align=align)),
        "size": backbone.size,
    }
    run |= dict.fromkeys(("people", "training_faces", "validation_faces"), 0)
    run |= {"backbone_from": None, "imported": origin, "validation_accuracy": {}}
    threshold: dict[str, Any] = {"threshold": None}
    if known:
        threshold = {
            "threshold": known.threshold,
            "threshold_far": None,
            "threshold_from": known.threshold_from,
        }

    with written_aside(out) as aside:
        store_config(Config(), aside)
        (aside / METRICS_FILE).write_text(",".join(METRICS_COLUMNS) + "\n")
        save_keras(model := FaceModel(backbone), aside)
        export_run(model, aside, run, lambda saved: threshold)
    return stored_fields(finished_run(out))


def _file_of(source: str) -> Path:
    if not source.lower().endswith((".onnx", ".keras")):
        raise InputError(f"{source}: give an .onnx or .keras file, hf://owner/repo/file or sface")
    if not source.startswith("hf://"):
        if not Path(source).is_file():
            raise InputError(f"{source}: no such file")
        return Path(source)
    try:
        owner, repository, name = source.removeprefix("hf://").split("/", 2)
        return Path(huggingface_hub.hf_hub_download(f"{owner}/{repository}", name))
    except (OSError, ValueError) as error:
        cause = type(error).__name__
        raise InputError(f"{source}: could not download hf://owner/repo/file ({cause})") from error
