"""From settings, or from a file, to the face model that a run starts with."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import keras
import numpy as np

from data_tools.errors import InputError
from prn_keras.models.backbones import BACKBONES
from prn_keras.models.backbones.contract import Backbone
from prn_keras.models.blocks import image_input
from prn_keras.models.face_model import FaceModel, is_face_model
from prn_keras.models.fusion import build_fusion, build_mix
from prn_keras.models.identity_state import build_identity_state
from prn_keras.models.loading import load_model
from prn_keras.models.prn import build_prn
from prn_keras.models.walking import named_variables
from prn_keras.runs.presets import stored_config
from prn_keras.runs.settings import BackboneSettings, Config
from prn_keras.training.saving.checkpoints import Checkpoints
from prn_keras.training.start import Start


def new_backbone(settings: BackboneSettings, size: int) -> Backbone:
    return Backbone(resolve_name(BACKBONES[settings.imagenet])(settings, size))


def starting_model(run: Mapping[str, Any], config: Config, start: Start) -> FaceModel:
    """For the run that `run` describes."""
    theirs = _model_at(start, run) if start.path else None
    keras.utils.set_random_seed(config.seed)
    backbone = theirs.backbone if theirs else new_backbone(config.backbone, run["size"])
    model = build_face_model(run["model"], backbone, config)
    if theirs and not start.is_frozen:
        _copy_weights(named_variables(theirs.parts), named_variables(model.parts))
    return model


def _model_at(start: Start, run: Mapping[str, Any]) -> FaceModel:
    path, file = Path(str(start.path)), Path(str(start.weights_file))
    if start.run and not start.run["finished"]:
        its_start = Start.of(start.run["backbone_from"], start.run.get("init_from"))
        model = starting_model(start.run, stored_config(path), its_start)
        Checkpoints(path).restore(int(file.stem), named_variables(model.parts))
        return model
    network, size = load_model(file), run["size"]
    try:
        image = image_input(size)
        outputs = (network.get_layer("backbone") if is_face_model(network) else network)(image)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path}: does not take the {size}×{size}×3 faces of --align {run['align']}"
        ) from error
    shapes = [x.shape for x in keras.tree.flatten(outputs)]
    if list(map(len, shapes)) not in ([4], [4, 2]) or None in shapes[0][1:]:
        raise InputError(
            f"{path}: gives {' and '.join(map(str, shapes))}, not a feature map "
            "(N, rows, columns, channels); for a network that gives an embedding, see `prn import`"
        )
    if is_face_model(network):
        return FaceModel.from_keras(network)
    return FaceModel(Backbone(keras.Model(image, outputs, name="backbone")))


def _copy_weights(theirs: Mapping[str, keras.Variable], ours: Mapping[str, keras.Variable]) -> None:
    """Between B and C, G's first kernel gains rows of zeros for the state, or loses those rows."""
    for name in ours.keys() & theirs.keys():
        source, value = theirs[name].numpy(), np.zeros(ours[name].shape, ours[name].dtype)
        shared = tuple(map(slice, np.minimum(source.shape, value.shape)))
        value[shared] = source[shared]
        ours[name].assign(value)


def build_face_model(kind: str, backbone: Backbone, config: Config) -> FaceModel:
    if kind == "A":
        return FaceModel(backbone)
    last_relu = not config.embed_before_relu
    reading: dict[str, Any] = config.model_dump(include={"region", "normalize_local"})
    reading |= {"map_shape": backbone.map_shape, "image_size": backbone.size}
    reading["grid"] = backbone.grid if config.cell_mapping == "centred" else None

    state = None
    if kind == "C":
        state = build_identity_state(**reading, **config.identity_state.shaping())
        reading["state_units"] = config.identity_state.units
    prn = build_prn(last_relu=last_relu, **reading, **config.prn.shaping())
    joined, dense = (backbone.shape_for_fusion, config.prn.units), config.fusion.shaping()
    is_mix = dense.pop("kind") == "mix"
    fusion = build_mix(*joined) if is_mix else build_fusion(*joined, last_relu=last_relu, **dense)
    return FaceModel(backbone, state, prn, fusion)
