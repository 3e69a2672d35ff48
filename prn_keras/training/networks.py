"""From settings, or from a file, to the face model that a run starts with."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import keras

from data_tools.errors import InputError
from data_tools.faces.preparation import Preparation
from prn_keras.models.backbones import BACKBONES
from prn_keras.models.backbones.contract import Backbone
from prn_keras.models.blocks import image_input
from prn_keras.models.face_model import FaceModel
from prn_keras.models.fusion import build_fusion
from prn_keras.models.identity_state import build_identity_state
from prn_keras.models.loading import load_model
from prn_keras.models.prn import build_prn
from prn_keras.runs.settings import BackboneSettings, Config


def new_backbone(settings: BackboneSettings, size: int) -> Backbone:
    return Backbone(resolve_name(BACKBONES[settings.imagenet])(settings, size))


def given_backbone(path: Path, preparation: Preparation) -> Backbone:
    """The backbone of one of our models, or any network from a face to a feature map."""
    network, size = load_model(path), preparation.size
    if ours := {"backbone", "embedding"} <= {layer.name for layer in network.layers}:
        network = network.get_layer("backbone")
    try:
        image = image_input(size)
        feature_map = network(image)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path}: does not take the {size}×{size}×3 faces of --align {preparation.align}"
        ) from error
    if len(shape := getattr(feature_map, "shape", ())) != 4 or None in shape[1:]:
        found = f"shape {shape}" if shape else "several outputs"
        raise InputError(f"{path}: gives {found}, not a feature map (N, rows, columns, channels)")
    return Backbone(network if ours else keras.Model(image, feature_map, name="backbone"))


def build_face_model(kind: str, backbone: Backbone, config: Config) -> FaceModel:
    if kind == "A":
        return FaceModel(backbone)
    where, last_relu = (backbone.map_shape, backbone.size), not config.embed_before_relu

    def shape_of(stage: str) -> dict[str, Any]:
        return {
            name: getattr(getattr(config, stage), name) for name in getattr(config, stage).shape
        }

    state, state_units = None, None
    if kind == "C":
        state = build_identity_state(*where, region=config.region, **shape_of("identity_state"))
        state_units = config.identity_state.units
    prn = build_prn(
        *where,
        state_units=state_units,
        region=config.region,
        last_relu=last_relu,
        **shape_of("prn"),
    )
    fusion = build_fusion(
        backbone.map_shape, config.prn.units, last_relu=last_relu, **shape_of("fusion")
    )
    return FaceModel(backbone, state, prn, fusion)
