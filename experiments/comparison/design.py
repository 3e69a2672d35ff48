"""What the study trains, and which rows answer which question."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

SEEDS = 3
SHRUNK_TO = (0.4, 0.2)
# Its rows compare the losses alone, and say for themselves whether they mirror.
TUNING = ["average_mirror=false", "backbone.hold_frontal=0"]


@dataclass(frozen=True)
class Row:
    """B and C go on a frozen backbone: the `pretrained` face model's, or else that of row `on`.

    A `tuned` row trains the pretrained model further. With `pooled`, the PRN is only dense layers
    on A's own feature. `landmarks` replaces those that the crops came with. With `mirror`, a test
    face's embedding is averaged with its mirror image's.
    """

    title: str
    model: str = "A"
    pretrained: bool = False
    tuned: bool = False
    on: str = ""
    pooled: bool = False
    landmarks: str = ""
    mirror: bool = False
    on_shrunk_faces: bool = False
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def seeds(self) -> range:
        return range(SEEDS if self.tuned or self.model != "A" else 1)


def _with_loss(title: str, loss: str, **settings: float) -> Row:
    more = {"backbone.loss": loss, **settings}
    return Row(title, on_shrunk_faces=loss == "orientation", settings=more)


HEADS = {
    "A": Row("A"),
    "B": Row("B", "B"),
    "C": Row("C", "C"),
    "sum": Row("Parts summed", "B", settings={"prn.pairs": False}),
    "dense": Row("Dense layers", "B", pooled=True),
    "mean": Row("B, mean shape", "B", landmarks="mean"),
}
ON_CPU = HEADS | {"mesh": Row("B, mesh", "B", landmarks="mesh")}
TUNED_ROWS = {
    "cosface": _with_loss("CosFace", "cosface"),
    "tuned-C": Row("C", "C", on="cosface"),
    "half": Row("Half back, mirror", mirror=True, settings={"backbone.pull_back": 0.5}),
    "half-C": Row("C, half back, mirror", "C", on="half", mirror=True),
    "softmax": _with_loss("Softmax", "softmax"),
    "arcface": _with_loss("ArcFace", "arcface"),
    "adaface": _with_loss("AdaFace", "adaface"),
    "orientation": _with_loss("Orientation", "orientation"),
    "blurred": _with_loss("Orientation, low resolution", "orientation", low_resolution=1.0),
}
ROWS = (
    {f"face-{name}": replace(row, pretrained=True) for name, row in HEADS.items()}
    | {
        name: replace(row, on="" if name == "A" else "A", mirror=True)
        for name, row in ON_CPU.items()
    }
    | {name: replace(row, pretrained=True, tuned=True) for name, row in TUNED_ROWS.items()}
)


class Question(NamedTuple):
    """`rows` maps each row to the one that it is compared with. `measures` maps to headings."""

    title: str
    rows: dict[str, str | None]
    measures: dict[str, str]


USUAL = {
    "lfw/accuracy": "LFW",
    "cross_pose/eer": "Cross-pose EER",
    "cross_pose/tar": "TAR at FAR 0.01",
}
TUNED = {"cosface": "face-A", "tuned-C": "cosface", "half": "cosface", "half-C": "half"}
MARGINS: dict[str, str | None] = {"cosface": None}
MARGINS |= dict.fromkeys(["softmax", "arcface", "adaface", "orientation"], "cosface")


def _on_both(rows: dict[str, str | None]) -> dict[str, str | None]:
    return {f"face-{name}": other and f"face-{other}" for name, other in rows.items()} | rows


QUESTIONS = (
    Question("Do B and C beat A?", _on_both({"A": None, "B": "A", "C": "A"}) | TUNED, USUAL),
    Question("Do the pairs help?", _on_both({"dense": "A", "sum": "dense", "B": "sum"}), USUAL),
    Question(
        "Does the identity state help?",
        _on_both({"B": None, "C": "B"}),
        USUAL | {"relational/eer": "The PRN alone, EER"},
    ),
    Question("Do the landmarks matter?", _on_both({"mean": "B"}) | {"mesh": "B"}, USUAL),
    Question(
        "Does the margin help?", MARGINS, USUAL | {"frontal-profile/eer": "Frontal–profile EER"}
    ),
    Question(
        "Does the augmentation help?",
        {"orientation": None, "blurred": "orientation"},
        USUAL | {f"cross_pose {scale:.0%}/eer": f"EER at {scale:.0%}" for scale in SHRUNK_TO},
    ),
)
