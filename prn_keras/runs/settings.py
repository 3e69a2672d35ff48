"""Every training setting, with its type and limits. The defaults are the `paper` preset."""

import difflib
import math
from collections.abc import Container, Iterable, Mapping
from typing import Annotated, Any, ClassVar, Self

import pydantic
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic_core import PydanticCustomError

from data_tools.errors import InputError
from prn_keras.losses import LOSSES
from prn_keras.models.backbones import BACKBONES

Count = Annotated[int, Field(gt=0, le=2**16)]
Epochs = Annotated[float, Field(gt=0, le=1e6)]
Share = Annotated[float, Field(ge=0, lt=1)]
Chance = Annotated[float, Field(ge=0, le=1)]


def one_of(names: Iterable[str]) -> pydantic.AfterValidator:
    """A text that must be one of `names`. It may be typed in any letter case."""

    def own_spelling(text: str) -> str:
        for name in names:
            if name.casefold() == text.casefold():
                return name
        raise PydanticCustomError("choice", f"Input should be one of {', '.join(names)}")

    return pydantic.AfterValidator(own_spelling)


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False
    )


class StageSettings(Settings):
    """How one stage is trained. `shape` names the settings that its part is built from."""

    shape: ClassVar[tuple[str, ...]] = ()
    epochs: Epochs = 5
    loss: Annotated[str, one_of(LOSSES)] = "softmax"
    optimizer: Annotated[str, one_of(["sgd", "adamw", "lamb"])] = "sgd"
    learning_rate: PositiveFloat = 0.1
    momentum: Share = 0.9
    weight_decay: NonNegativeFloat = 5e-4
    schedule: Annotated[str, one_of(["steps", "cosine"])] = "steps"
    warmup: Share = 0.0

    def shaping(self) -> dict[str, Any]:
        return self.model_dump(include=set(self.shape))


class BackboneSettings(StageSettings):
    shape = ("imagenet", "imagenet_stages", "blocks", "width", "stem_stride", "centre_map")
    epochs: Epochs = 20
    imagenet: Annotated[str, one_of(BACKBONES)] = "none"
    imagenet_stages: Annotated[int, Field(ge=1, le=4)] = 3
    blocks: Annotated[
        list[Annotated[int, Field(gt=0, le=1000)]], Field(min_length=1, max_length=8)
    ] = [3, 4, 23, 3]
    width: Annotated[int, Field(gt=0, le=1024)] = 64
    stem_stride: Count = 1
    centre_map: bool = False
    frozen_stages: int = 0
    fixed_statistics: bool = False
    pull_back: Annotated[float, Field(ge=0, lt=1)] = 0.0
    xla: bool = False

    @pydantic.model_validator(mode="after")
    def _something_trains(self) -> Self:
        stages = len(self.blocks) if self.imagenet == "none" else self.imagenet_stages
        if self.frozen_stages >= stages:
            raise ValueError(f"backbone.frozen_stages must be less than its {stages} stages")
        return self


class IdentityStateSettings(StageSettings):
    shape = ("cells", "depth", "units", "pooling")
    pooling: Annotated[str, one_of(["last", "mean"])] = "last"
    cells: Count = 2048
    depth: Annotated[int, Field(gt=0, le=100)] = 2
    units: Count = 256


class PrnSettings(StageSettings):
    shape = ("units", "depth", "pairs")
    pairs: bool = True
    units: Count = 1000
    depth: Annotated[int, Field(gt=0, le=100)] = 3
    triplet_margin: PositiveFloat = 1.0
    triplet_weight: NonNegativeFloat = 1.0
    pairwise_weight: NonNegativeFloat = 1.0
    reduction: Annotated[str, one_of(["mean", "sum"])] = "mean"


class FusionSettings(StageSettings):
    shape = ("kind", "units", "start_from_global", "start_relational", "start_scale")
    kind: Annotated[str, one_of(["dense", "mix"])] = "dense"
    held_out_people: Annotated[float, Field(ge=0, le=0.5)] = 0.125
    most_weight: Chance = 0.5
    units: Count = 1024
    start_from_global: bool = False
    start_relational: NonNegativeFloat = 0.0
    start_scale: PositiveFloat = 1.0


class MarginSettings(Settings):
    """For each stage whose `loss` is not softmax."""

    scale: PositiveFloat = 64.0
    margin: Annotated[float, Field(ge=0, le=math.pi / 2)] = 0.4
    difficulty: Annotated[str, one_of(["pose", "norm", "blend"])] = "pose"


class ClassFilterSettings(Settings):
    """A share of 0 keeps everyone."""

    share: Chance = 0.0
    angle: Annotated[float, Field(ge=0, le=90)] = 30.0


class Config(Settings):
    """docs/training.md describes each setting."""

    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    batch_size: Annotated[int, Field(ge=2, le=2**16)] = 128
    faces_per_person: Count = 4
    max_steps: PositiveInt | None = None
    validation_share: Share = 0.1
    mirror: bool = True
    jitter: Chance = 0.0
    random_background: Chance = 0.0
    recolour: Chance = 0.0
    low_resolution: Chance = 0.0
    region: Count = 1
    cell_mapping: Annotated[str, one_of(["centred", "even"])] = "centred"
    normalize_local: bool = False
    embed_before_relu: bool = False
    cache_gb: NonNegativeFloat = 4.0
    precision: Annotated[str, one_of(["float32", "bfloat16", "float16"])] = "float32"
    synchronize_batch_norm: bool = True
    checkpoint_seconds: NonNegativeFloat = 300.0
    backbone: BackboneSettings = BackboneSettings()
    identity_state: IdentityStateSettings = IdentityStateSettings()
    prn: PrnSettings = PrnSettings()
    fusion: FusionSettings = FusionSettings()
    margin: MarginSettings = MarginSettings()
    class_filter: ClassFilterSettings = ClassFilterSettings()
    _from_preset: dict[str, Any] = pydantic.PrivateAttr(default_factory=dict)
    _from_file: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls, values: Mapping[str, Any], chosen: Container[str] = (), from_file: Iterable[str] = ()
    ) -> Self:
        """From values named as in "prn.units". The user set the `chosen` ones, some `from_file`."""
        known, nested = cls().flat(), dict[str, Any]()
        for name, value in values.items():
            if name not in known:
                same_ending = [other for other in known if other.endswith(f".{name}")]
                close = same_ending or difflib.get_close_matches(name, known, n=1)
                hint = f"did you mean {' or '.join(close)}?" if close else "see docs/training.md"
                raise InputError(f"unknown setting {name!r}; {hint}")
            section, _, key = name.rpartition(".")
            (nested.setdefault(section, {}) if section else nested)[key] = value
        try:
            config = cls.model_validate(nested)
        except pydantic.ValidationError as errors:
            error = errors.errors()[0]
            if error["type"] == "value_error":
                raise InputError(f"setting {error['ctx']['error']}") from None
            name = ".".join(map(str, error["loc"]))
            raise InputError(f"setting {name} is {error['input']!r}: {error['msg']}") from None
        config._from_preset = {n: value for n, value in config.flat().items() if n not in chosen}
        config._from_file = frozenset(from_file)
        return config

    @property
    def augments(self) -> bool:
        """Beyond mirroring."""
        return any((self.jitter, self.random_background, self.recolour, self.low_resolution))

    def flat(self) -> dict[str, Any]:
        return dotted(self.model_dump())

    def chosen(self) -> dict[str, Any]:
        """The settings that the user gave, as against those that a preset filled in."""
        return {
            n: value for n, value in self.flat().items() if self._from_preset.get(n, ...) != value
        }

    def was_typed(self, name: str) -> bool:
        """For this one command, as against a file of settings that may serve several."""
        return name in self.chosen() and name not in self._from_file

    def changed(self, values: Mapping[str, Any]) -> Self:
        return self.of(
            {**self.flat(), **values}, self.chosen().keys() - values.keys(), self._from_file
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and self.flat() == other.flat()

    @pydantic.model_validator(mode="after")
    def _region_has_a_centre(self) -> Self:
        if self.region % 2 == 0:
            raise ValueError(f"region must be odd, not {self.region}")
        return self


def dotted(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = prefix + key.lower()
        flat |= dotted(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat
