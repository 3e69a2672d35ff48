"""What the study trains, and which rows answer which question."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import prn_keras
from prn_keras.runs.settings import Config

PRETRAINED = "mobilefacenet"
COLUMNS = {
    "lfw": "LFW",
    "cross_pose": "Cross-pose EER",
    "frontal": "Frontal TAR",
    "masked": "Masks, TAR",
    "sunglasses": "Sunglasses, TAR",
    "small": "Small faces, EER",
}
USUAL = ("lfw", "cross_pose", "frontal", "masked", "sunglasses")
# A region that covers the map makes every local feature the map's average.
DENSE = {"prn.pairs": False, "region": 17}
SUMMED = {"prn.pairs": False}


@dataclass(frozen=True)
class Row:
    """`recipe` is "pretrained", "adapt", or the preset that trains `model`.

    B and C go on the frozen backbone of the row `on`. Figures are compared with those of `against`.
    """

    title: str
    recipe: str
    against: str = ""
    model: str = "A"
    on: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    columns: tuple[str, ...] = USUAL

    @property
    def seeds(self) -> range:
        return range(1 if self.model == "A" else 3)

    @property
    def align(self) -> str:
        return "paper" if self.recipe == "paper" else "arcface"

    def columns_for(self, seed: int) -> list[str]:
        """LFW has over half of the test faces and tells no heads apart, so one seed does."""
        return [column for column in self.columns if column != "lfw" or seed == 0]

    def config(self, seed: int) -> Config:
        file = Path(__file__).with_name("paper_small.toml") if self.recipe == "paper" else None
        preset = prn_keras.load_config(self.recipe, file)
        return preset.changed(self.settings | {"seed": seed})


def _head(title: str, against: str, settings: dict[str, Any], model: str = "B") -> Row:
    """Without mirror images, like the A that it is added to."""
    return Row(title, "finetune", against, model, "A", settings | {"average_mirror": False})


def _control(title: str, settings: dict[str, Any]) -> Row:
    """The paper's B with another head, or none, under the same dense fusion."""
    return Row(title, "paper", "paper-B", "B", "paper-A", settings)


def _plainly_tuned(
    title: str, against: str, settings: dict[str, Any], columns: tuple[str, ...] = USUAL[:3]
) -> Row:
    """Short, and with nothing but its loss to shape the embedding."""
    plain = {"backbone.epochs": 4.0, "backbone.hold_frontal": 0.0, "average_mirror": False}
    return Row(title, "finetune", against, settings=plain | settings, columns=columns)


ROWS = {
    "A": Row("A", "pretrained"),
    "dense": _head("Dense layers on the averaged map", "A", DENSE),
    "summed": _head("Parts summed", "dense", SUMMED),
    "B": _head("B", "summed", {}),
    "C": _head("C", "B", {}, "C"),
    "attention": _head("Attention", "B", {"prn.relations": "attention"}),
    "adapted": Row("Adapted", "adapt", "A"),
    "adapted-occlusion": Row(
        "Adapted with occlusion", "adapt", "adapted", settings={"occlusion": True}
    ),
    "adapted-C": Row("C on the adapted", "finetune", "adapted", "C", "adapted"),
    "tuned": Row("Tuned", "finetune", "A"),
    "tuned-C": Row("C on the tuned", "finetune", "tuned", "C", "tuned"),
    "cosface": _plainly_tuned("CosFace", "A", {}),
    "softmax": _plainly_tuned("Softmax", "cosface", {"backbone.loss": "softmax"}),
    "arcface": _plainly_tuned("ArcFace", "cosface", {"backbone.loss": "arcface"}),
    "adaface": _plainly_tuned("AdaFace", "cosface", {"backbone.loss": "adaface"}),
    "orientation": _plainly_tuned("Orientation", "cosface", {"backbone.loss": "orientation"}),
    "low-resolution": _plainly_tuned(
        "Low resolution", "cosface", {"low_resolution": 1.0}, (*USUAL[:3], "small")
    ),
    "paper-A": Row("A", "paper"),
    "paper-B": Row("B", "paper", "paper-A", "B", "paper-A"),
    "paper-C": Row("C", "paper", "paper-B", "C", "paper-A"),
    "paper-dense": _control("Dense layers on the averaged map", DENSE),
    "paper-no-head": _control("No head", {"prn.relations": "none"}),
}


class Table(NamedTuple):
    rows: tuple[str, ...]
    columns: tuple[str, ...] = USUAL
    with_validation: bool = False


TABLES = (
    Table(("A", "adapted", "adapted-occlusion", "adapted-C", "tuned", "tuned-C")),
    Table(("dense", "summed", "B", "C", "attention")),
    Table(
        ("paper-A", "paper-B", "paper-C", "paper-dense", "paper-no-head"),
        with_validation=True,
    ),
    Table(("cosface", "softmax", "arcface", "adaface", "orientation"), USUAL[:3]),
    Table(("low-resolution",), (*USUAL[:3], "small")),
)
