"""What the study trains, and which rows answer which question."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

SEEDS = 3
SHORT_SCHEDULE = 0.2  # of the backbone's epochs
YAW_BANDS = ("0-30", "30-60", "60-90")
SHRUNK_TO = (0.4, 0.2)


@dataclass(frozen=True)
class Row:
    """Models B and C go on the frozen backbone of row A.

    `pooled` averages that map into one cell. The PRN is then only dense layers on A's feature, with
    the size, losses and steps of B's, but no parts to relate. `faces` is a kind of `Faces`.
    """

    title: str
    model: str = "A"
    faces: str = "fitted"
    pooled: bool = False
    short: bool = False
    on_shrunk_faces: bool = False
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def seeds(self) -> range:
        return range(1 if self.model == "A" else SEEDS)


def _short(title: str, loss: str, low_resolution: float = 1.0) -> Row:
    settings = {"backbone.loss": loss, "low_resolution": low_resolution}
    shrunk = loss == "orientation"
    return Row(title, faces="arcface", short=True, on_shrunk_faces=shrunk, settings=settings)


ROWS = {
    "A": Row("A"),
    "dense": Row("A with dense layers", "B", pooled=True),
    "B": Row("B", "B"),
    "C": Row("C", "C"),
    "mesh": Row("B, mesh", "B", "mesh"),
    "mean": Row("B, mean shape", "B", "mean"),
    "softmax": _short("Softmax", "softmax"),
    "arcface": _short("ArcFace", "arcface"),
    "cosface": _short("CosFace", "cosface"),
    "adaface": _short("AdaFace", "adaface"),
    "orientation": _short("Orientation", "orientation"),
    "sharp": _short("Orientation, no low resolution", "orientation", 0.0),
}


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
MARGINS = {"cosface": None} | dict.fromkeys(
    ["softmax", "arcface", "adaface", "orientation"], "cosface"
)
QUESTIONS = (
    Question("Do B and C beat A?", {"A": None, "B": "A", "C": "A"}, USUAL),
    Question("Do the relations help?", {"A": None, "dense": "A", "B": "dense", "C": "B"}, USUAL),
    Question(
        "Does the identity state help?",
        {"B": None, "C": "B"},
        {"validation/classifier": "PRN's classifier", "validation/nearest": "Nearest mean"},
    ),
    Question("Do the landmarks matter?", {"B": None, "mesh": "B", "mean": "B"}, USUAL),
    Question("Does the margin help?", MARGINS, USUAL),
    Question(
        "Does the margin help, by pose?",
        MARGINS,
        {f"yaw {band}/eer": f"EER, {band}°" for band in YAW_BANDS}
        | {f"{view}/eer": f"EER, {view}" for view in ("frontal-frontal", "frontal-profile")},
    ),
    Question(
        "Does the augmentation help?",
        {"sharp": None, "orientation": "sharp"},
        USUAL
        | {f"lfw {scale:.0%}/accuracy": f"LFW at {scale:.0%}" for scale in SHRUNK_TO}
        | {f"cross_pose {scale:.0%}/eer": f"EER at {scale:.0%}" for scale in SHRUNK_TO},
    ),
)
