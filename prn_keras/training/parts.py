"""From settings to networks."""

import keras

from prn_keras.models.backbone import build_backbone
from prn_keras.models.face_models import build_fusion, build_model_a, build_model_b, build_model_c
from prn_keras.models.identity_state import build_identity_state
from prn_keras.models.imagenet import build_imagenet_backbone
from prn_keras.models.prn import build_prn
from prn_keras.training.config import BackboneSettings, Config

MODEL_BUILDERS = {"A": build_model_a, "B": build_model_b, "C": build_model_c}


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
        )
    return parts


def assemble(model: str, parts: dict[str, keras.Model]) -> keras.Model:
    """Model A, B or C, with nothing left frozen."""
    whole = MODEL_BUILDERS[model](**parts)
    whole.trainable = True
    return whole
