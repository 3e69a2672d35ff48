"""Lets `keras.saving.load_model` find our layers, without importing Keras before the user does."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

import wrapt

LAYERS = (
    "prn_keras.layers.mix:Mix",
    "prn_keras.layers.relations:PairwiseRelations",
    "prn_keras.layers.roi_projection:RoIProjection",
    "prn_keras.losses.margin:OrientationTolerantMargin",
    "prn_keras.losses.softmax:SoftmaxLoss",
    "prn_keras.losses.triplets:PairwiseLoss",
    "prn_keras.losses.triplets:TripletRatioLoss",
)


class _StandIn(NamedTuple):
    """Until the class is imported and registers itself. It may be what is importing Keras now."""

    name: str

    def from_config(self, config: dict[str, Any]) -> Any:
        return resolve_name(self.name).from_config(config)


def register_with_keras() -> None:
    def register(keras: Any) -> None:
        for name in LAYERS:
            known_as = f"prn_keras>{name.partition(':')[2]}"
            keras.saving.get_custom_objects().setdefault(known_as, _StandIn(name))

    wrapt.register_post_import_hook(register, "keras")
