"""Each row through the public `train`, `adapt`, `embed`, `evaluate` and `compare`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import prn_keras
from comparison.design import PRETRAINED, ROWS
from comparison.photo_sets import PhotoSets
from data_tools.writing import written_aside
from prn_keras.runs.folder import RUN_FILE, is_finished

FIGURE_OF = {
    "lfw": "accuracy",
    "cross_pose": "eer",
    "frontal": "tar_at_far_0.001",
    "masked": "tar_at_far_0.001",
    "sunglasses": "tar_at_far_0.001",
    "small": "eer",
}
# The sets whose embeddings a column needs, where that is not the set of its own name.
SETS_OF = {
    "frontal": ("cross_pose",),
    "masked": ("masked", "neutral"),
    "sunglasses": ("sunglasses", "neutral"),
}
KEPT_OF_A_RUN = ("people", "training_faces", "validation_accuracy", "mix_weight", "helped")


@dataclass
class Study:
    """Whatever is already in `work` or `results` is not made again."""

    sets: PhotoSets
    work: Path
    results: Path

    def record(self, name: str, seed: int) -> None:
        if (file := self.results / f"{name}-{seed}.json").exists():
            return
        row, figures = ROWS[name], {}
        for column in row.columns_for(seed):
            evaluations = [self.evaluation(name, seed, column)]
            if row.against:
                their_seed = seed if seed in ROWS[row.against].seeds else 0
                evaluations.insert(0, self.evaluation(row.against, their_seed, column))
            figures[column] = _figure(prn_keras.compare(evaluations), FIGURE_OF[column])
        model = Path(self.model(name, seed))
        run = json.loads((model / RUN_FILE).read_bytes()) if model.is_dir() else {}
        record = {key: run[key] for key in KEPT_OF_A_RUN if key in run} | {"figures": figures}
        with written_aside(file) as aside:
            aside.write_text(json.dumps(record, indent=1) + "\n")

    def model(self, name: str, seed: int) -> str | Path:
        row = ROWS[name]
        if row.recipe == "pretrained":
            return PRETRAINED
        if is_finished(out := self.work / row.align / "runs" / f"{name}-{seed}"):
            return out
        data, _ = self.sets.prepared("train", row.align)
        if row.recipe == "adapt":
            prn_keras.adapt(PRETRAINED, data, out, **row.settings)
            return out
        backbone = self.model(row.on, 0) if row.on else None
        init = PRETRAINED if row.recipe == "finetune" and not row.on else None
        config, maps = row.config(seed), self.work / "maps"
        prn_keras.train(row.model, data, out, config, backbone=backbone, init=init, map_cache=maps)
        return out

    def evaluation(self, name: str, seed: int, column: str) -> Path:
        if (out := self.work / "evaluations" / column / f"{name}-{seed}").exists():
            return out
        sets = SETS_OF.get(column, (column,))
        embeddings = self.sets.embeddings(self.model(name, seed), ROWS[name].align, sets)
        if column == "lfw":
            prn_keras.evaluate("lfw", self.sets.lfw, embeddings=embeddings, out=out)
        elif "neutral" in sets:
            probes, gallery = map(self.sets.folder, sets)
            prn_keras.evaluate("search", probes, gallery=gallery, embeddings=embeddings, out=out)
        else:
            prn_keras.evaluate("folder", self.sets.folder(column), embeddings=embeddings, out=out)
        return out


def _figure(comparison: dict[str, Any], name: str) -> dict[str, float]:
    """The last evaluation's. A margin is half the width of a 95% interval."""

    def margin(value: float, interval: dict[str, Any]) -> float:
        return max(value - interval["low"], interval["high"] - value)  # one end may be clipped

    own = comparison["evaluations"][-1]["figures"][name]
    figure = {"value": own["value"], "margin": margin(own["value"], own)}
    for change in comparison["differences"]:
        if change["figure"] == name:
            figure["difference"] = change["difference"]
            figure["difference_margin"] = margin(change["difference"], change)
    return {key: round(value, 6) for key, value in figure.items()}
