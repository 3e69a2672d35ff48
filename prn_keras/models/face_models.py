"""Models A, B and C (A.6 of the PRN paper). A part that isn't given is built at the paper's size.

Each takes `image` (N, H, W, 3), RGB in 0..1; B and C take `landmarks` (N, 68, 2) as well. Each
returns a unit-length embedding.
"""

from typing import Any

import keras
import numpy as np
from keras import Model, layers, ops

from prn_keras.models.backbone import build_backbone
from prn_keras.models.blocks import dense_block, image_input, landmarks_input
from prn_keras.models.identity_state import build_identity_state
from prn_keras.models.prn import build_prn


def build_model_a(backbone: Model | None = None) -> Model:
    """The global appearance feature fᵍ alone."""
    backbone = backbone or build_backbone()
    image = image_input(backbone.input_shape[1])
    return Model(image, unit_length(global_feature(backbone(image))), name="model_a")


def build_model_b(
    backbone: Model | None = None, prn: Model | None = None, fusion: Model | None = None
) -> Model:
    """fᵍ + PRN."""
    backbone = backbone or build_backbone()
    map_shape, size = backbone.output_shape[1:], backbone.input_shape[1]
    prn = prn or build_prn(map_shape, size)
    fusion = fusion or build_fusion(map_shape, prn.output_shape[1])

    image, landmarks = image_input(size), landmarks_input()
    feature_map = backbone(image)
    relational = prn([feature_map, landmarks])
    return Model([image, landmarks], unit_length(fusion([feature_map, relational])), name="model_b")


def build_model_c(
    backbone: Model | None = None,
    identity_state: Model | None = None,
    prn: Model | None = None,
    fusion: Model | None = None,
) -> Model:
    """fᵍ + PRN⁺."""
    backbone = backbone or build_backbone()
    map_shape, size = backbone.output_shape[1:], backbone.input_shape[1]
    identity_state = identity_state or build_identity_state(map_shape, size)
    prn = prn or build_prn(map_shape, size, state_units=identity_state.output_shape[1])
    fusion = fusion or build_fusion(map_shape, prn.output_shape[1])

    image, landmarks = image_input(size), landmarks_input()
    feature_map = backbone(image)
    relational = prn([feature_map, landmarks, identity_state([feature_map, landmarks])])
    return Model([image, landmarks], unit_length(fusion([feature_map, relational])), name="model_c")


MODEL_BUILDERS: dict[str, Any] = {"A": build_model_a, "B": build_model_b, "C": build_model_c}


def build_fusion(
    map_shape: tuple[int, ...] = (9, 9, 2048),
    relational_units: int = 1000,
    *,
    units: int = 1024,
    last_relu: bool = True,
    start_from_global: bool = False,
    start_relational: float = 0.0,
    start_scale: float = 1.0,
) -> Model:
    """[feature map, the PRN's output] → (N, units): 2,048 + 1,000 → 1,024 in the paper.

    Args:
        start_from_global: Begin as a rotation of model A's embedding. A short stage then adds to
            model A, and need not first undo a random mixture.
        start_relational: That rotation takes in the PRN's output too, at this weight.
        start_scale: Multiplies that rotation. Batch normalisation undoes it, so the kernel only
            learns that much more slowly. On faces that the backbone has memorised, a quick kernel
            loses what the PRN adds.
    """
    feature_map = keras.Input(map_shape, name="feature_map")
    relational = keras.Input((relational_units,), name="relational")
    # This ReLU is F's last one, for a PRN that is read before it. Otherwise it changes nothing.
    both = layers.Concatenate()([global_feature(feature_map), layers.ReLU()(relational)])
    fused = dense_block(both, units, "combine", relu=last_relu)
    fusion = Model([feature_map, relational], fused, name="fusion")
    if start_from_global:
        weights = np.repeat([1.0, start_relational], [map_shape[-1], relational_units])
        fusion.get_layer("combine").kernel.assign(_rotation(start_scale * weights, units))
    return fusion


def _rotation(weights: np.ndarray, units: int) -> np.ndarray:
    """A kernel that weights its inputs, and then keeps their distances if it has the units to."""
    kernel, used = np.zeros((len(weights), units), "float32"), weights != 0
    kernel[used] = ops.convert_to_numpy(keras.initializers.Orthogonal()((int(used.sum()), units)))
    return weights[:, None] * kernel


def global_feature(feature_map: Any) -> Any:
    return layers.GlobalAveragePooling2D(name="global_feature")(feature_map)


def unit_length(features: Any) -> Any:
    return layers.UnitNormalization(dtype="float32", name="embedding")(features)
