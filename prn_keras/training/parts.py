"""From settings to networks."""

from pathlib import Path

import keras

from data_tools.errors import InputError
from data_tools.faces import Preparation
from prn_keras.models.backbone import build_backbone
from prn_keras.models.blocks import image_input
from prn_keras.models.face_models import MODEL_BUILDERS, build_fusion
from prn_keras.models.identity_state import build_identity_state
from prn_keras.models.imagenet import build_imagenet_backbone
from prn_keras.models.loading import load_model
from prn_keras.models.prn import build_prn
from prn_keras.training.config import BackboneSettings, Config


def new_backbone(settings: BackboneSettings, size: int) -> keras.Model:
    centre_map = settings.centre_map
    if settings.imagenet != "none":
        stages = settings.imagenet_stages
        return build_imagenet_backbone(settings.imagenet, size, stages, centre_map=centre_map)
    return build_backbone(
        size,
        settings.blocks,
        settings.width,
        stem_stride=settings.stem_stride,
        centre_map=centre_map,
    )


def given_backbone(path: Path, preparation: Preparation) -> keras.Model:
    """The backbone of one of our models, or any network from a face to a feature map."""
    network, size = load_model(path), preparation.size
    if ours := network.name in ("model_a", "model_b", "model_c"):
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
    return network if ours else keras.Model(image, feature_map, name="backbone")


def set_precision(network: keras.Model, precision: str) -> None:
    """The weights stay float32 in every case."""
    for layer in network._flatten_layers():
        layer.dtype_policy = precision if precision == "float32" else f"mixed_{precision}"


def build_parts(model: str, backbone: keras.Model, config: Config) -> dict[str, keras.Model]:
    """The model's parts, each under the name of the stage that trains it."""
    parts = {"backbone": backbone}
    map_shape, size = backbone.output_shape[1:], backbone.input_shape[1]
    state, last_relu = config.identity_state, not config.embed_before_relu
    if model == "C":
        parts["identity_state"] = build_identity_state(
            map_shape,
            size,
            cells=state.cells,
            depth=state.depth,
            units=state.units,
            region=config.region,
        )
    if model != "A":
        parts["prn"] = build_prn(
            map_shape,
            size,
            state_units=state.units if model == "C" else None,
            units=config.prn.units,
            depth=config.prn.depth,
            region=config.region,
            last_relu=last_relu,
        )
        parts["fusion"] = build_fusion(
            map_shape,
            config.prn.units,
            units=config.fusion.units,
            last_relu=last_relu,
            start_from_global=config.fusion.start_from_global,
            start_relational=config.fusion.start_relational,
            start_scale=config.fusion.start_scale,
        )
    return parts


def assemble(model: str, parts: dict[str, keras.Model]) -> keras.Model:
    """Model A, B or C, with nothing left frozen."""
    whole = MODEL_BUILDERS[model](**parts)
    whole.trainable = True
    return whole
