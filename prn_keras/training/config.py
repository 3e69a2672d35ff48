"""Every training setting, with its type and limits. The defaults are the `paper` preset."""

import difflib
import math
import tomllib
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from data_tools.errors import InputError

# Each preset is its files, laid over the defaults in order.
PRESETS = {"demo": ["demo"], "cpu": ["cpu"], "paper": [], "orientation": ["cpu", "orientation"]}
# A run's config.toml has every other setting, whichever release wrote it.
NOT_IN_EVERY_RUN = {"max_steps", "fusion.start_relational", "fusion.start_scale"}
Share = Annotated[float, Field(ge=0, lt=1)]
Chance = Annotated[float, Field(ge=0, le=1)]


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False
    )


class StageSettings(Settings):
    """How one stage is trained."""

    epochs: PositiveFloat = 5
    loss: Literal["softmax", "arcface", "cosface", "adaface", "orientation"] = "softmax"
    optimizer: Literal["sgd", "adamw"] = "sgd"
    learning_rate: PositiveFloat = 0.1
    momentum: Share = 0.9
    weight_decay: NonNegativeFloat = 5e-4
    schedule: Literal["steps", "cosine"] = "steps"
    warmup: Share = 0.0


class BackboneSettings(StageSettings):
    epochs: PositiveFloat = 20
    imagenet: Literal["none", "timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"] = "none"
    imagenet_stages: Annotated[int, Field(ge=1, le=4)] = 3
    blocks: Annotated[list[PositiveInt], Field(min_length=1)] = [3, 4, 23, 3]
    width: PositiveInt = 64
    stem_stride: PositiveInt = 1
    centre_map: bool = False
    frozen_stages: NonNegativeInt = 0

    @pydantic.model_validator(mode="after")
    def _something_trains(self) -> Self:
        stages = len(self.blocks) if self.imagenet == "none" else self.imagenet_stages
        if self.frozen_stages >= stages:
            raise ValueError(f"backbone.frozen_stages must be less than its {stages} stages")
        return self


class IdentityStateSettings(StageSettings):
    cells: PositiveInt = 2048
    depth: PositiveInt = 2
    units: PositiveInt = 256


class PrnSettings(StageSettings):
    units: PositiveInt = 1000
    depth: PositiveInt = 3
    triplet_margin: PositiveFloat = 1.0
    triplet_weight: NonNegativeFloat = 1.0
    pairwise_weight: NonNegativeFloat = 1.0
    reduction: Literal["mean", "sum"] = "mean"


class FusionSettings(StageSettings):
    units: PositiveInt = 1024
    start_from_global: bool = False
    start_relational: NonNegativeFloat = 0.0
    start_scale: PositiveFloat = 1.0


class MarginSettings(Settings):
    """For each stage whose `loss` is not softmax."""

    scale: PositiveFloat = 64.0
    margin: Annotated[float, Field(ge=0, le=math.pi / 2)] = 0.4
    difficulty: Literal["pose", "norm", "blend"] = "pose"


class ClassFilterSettings(Settings):
    """A share of 0 keeps everyone."""

    share: Chance = 0.0
    angle: Annotated[float, Field(ge=0, le=90)] = 30.0


class Config(Settings):
    """docs/training.md describes each setting."""

    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    batch_size: Annotated[int, Field(ge=2)] = 128
    faces_per_person: PositiveInt = 4
    max_steps: PositiveInt | None = None
    validation_share: Share = 0.1
    mirror: bool = True
    jitter: Chance = 0.0
    random_background: Chance = 0.0
    recolour: Chance = 0.0
    low_resolution: Chance = 0.0
    region: PositiveInt = 1
    embed_before_relu: bool = False
    cache_gb: NonNegativeFloat = 4.0
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    synchronize_batch_norm: bool = True
    checkpoint_seconds: NonNegativeFloat = 300.0
    backbone: BackboneSettings = BackboneSettings()
    identity_state: IdentityStateSettings = IdentityStateSettings()
    prn: PrnSettings = PrnSettings()
    fusion: FusionSettings = FusionSettings()
    margin: MarginSettings = MarginSettings()
    class_filter: ClassFilterSettings = ClassFilterSettings()

    @pydantic.model_validator(mode="after")
    def _region_has_a_centre(self) -> Self:
        if self.region % 2 == 0:
            raise ValueError(f"region must be odd, not {self.region}")
        return self


def load_config(
    preset: str = "cpu",
    file: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | Iterable[str] = (),
) -> Config:
    """A preset, overridden by a TOML file, overridden by `settings`.

    `settings` is a mapping such as {"prn.units": 256}, or texts such as "prn.units=256". A run's
    config.toml replaces the preset, so that settings added since then stay off.
    """
    if preset not in PRESETS:
        raise InputError(f"no preset {preset!r}; choose from {', '.join(PRESETS)}")
    known, from_file = dotted(Config().model_dump()), _read_toml(Path(file)) if file else {}
    values: dict[str, Any] = {}
    if known.keys() - from_file.keys() - NOT_IN_EVERY_RUN:
        for name in PRESETS[preset]:
            values |= _read_toml(Path(__file__).parent / "presets" / f"{name}.toml")
    values |= from_file
    values |= dotted(settings if isinstance(settings, Mapping) else dict(map(_parse, settings)))

    nested: dict[str, Any] = {}
    for name, value in values.items():
        value = value.lower() if isinstance(value, str) else value
        if name not in known:
            same_ending = [other for other in known if other.endswith(f".{name}")]
            close = same_ending or difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {' or '.join(close)}?" if close else "see docs/training.md"
            raise InputError(f"unknown setting {name!r}; {hint}")
        section, _, key = name.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[key] = value
    try:
        return Config.model_validate(nested)
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        if error["type"] == "value_error":
            raise InputError(f"setting {error['ctx']['error']}") from None
        name = ".".join(map(str, error["loc"]))
        raise InputError(f"setting {name} is {error['input']!r}: {error['msg']}") from None


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return dotted(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file}: not valid UTF-8 TOML: {error}") from error


def _parse(assignment: str) -> tuple[str, Any]:
    name, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InputError(f"--set {assignment}: expected KEY=VALUE")
    try:
        return name, tomllib.loads(f"value = {text.lower()}")["value"]
    except tomllib.TOMLDecodeError:  # a bare word, as in optimizer=sgd
        return name, text


def dotted(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in values.items():
        is_section = isinstance(value, Mapping)
        flat.update(
            dotted(value, f"{prefix}{key.lower()}.")
            if is_section
            else {prefix + key.lower(): value}
        )
    return flat
