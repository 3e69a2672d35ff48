"""Training and scoring the rows of the study that have no results file yet."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import prn_keras
from comparison import records, scoring
from comparison.design import ROWS, SHORT_SCHEDULE, Row
from comparison.faces import Faces
from comparison.measures import Embed, measure, validation_accuracy
from data_tools.progress import note
from data_tools.protocols.kinds import AllPairs, ListedPairs
from data_tools.writing import written_aside
from prn_keras.runs.folder import KERAS_FILE
from prn_keras.runs.settings import Config


@dataclass(frozen=True)
class Study:
    recipe: Config
    faces: Faces
    lfw: ListedPairs
    cross_pose: AllPairs
    work: Path
    results: Path

    def run(self, names: Iterable[str]) -> None:
        scored_on = records.digest(p.name for p in self.lfw.photos + self.cross_pose.photos)
        for name, row in ROWS.items():  # before any work, so that two recipes never mix
            for seed in row.seeds:
                if (file := records.study_file(self.results, name, seed)).exists():
                    records.read_record(file).check(file, self._config(row, seed), scored_on)
        for name in names:
            for seed in ROWS[name].seeds:
                if not (file := records.study_file(self.results, name, seed)).exists():
                    note(f"Row {name}, seed {seed}")
                    self._record(name, seed, scored_on).write(file)

    def _record(self, name: str, seed: int, scored_on: str) -> records.Record:
        row, run = ROWS[name], self._train(name, seed)
        embed = partial(scoring.embed, mirror=False) if row.short else self._embed_on_a
        figures = measure(embed, run, row, self.faces, self.lfw, self.cross_pose)
        if name in ("B", "C"):
            data = self.faces.training_set(row.faces)
            figures |= validation_accuracy(embed, run, data, self.recipe.validation_share)
        record = records.record_of(run, scored_on, figures)
        if not row.short:  # another machine has to train A again, and gets other weights
            with (self._train("A", 0) / KERAS_FILE).open("rb") as stream:
                record.run["backbone_digest"] = hashlib.file_digest(stream, "sha256").hexdigest()
        return record

    @cached_property
    def _embed_on_a(self) -> Embed:
        from comparison.shared_backbone import SharedBackbone

        return SharedBackbone(self._train("A", 0), self.recipe.cache_gb).embed

    def _train(self, name: str, seed: int) -> Path:
        row, run, backbone = ROWS[name], self.work / "runs" / f"{name}-{seed}", None
        if row.model != "A":
            backbone = self._pooled_backbone() if row.pooled else self._train("A", 0)
        data = self.faces.training_set(row.faces)
        records.finish_training(row.model, data, run, self._config(row, seed), backbone)
        return run

    def _config(self, row: Row, seed: int) -> Config:
        changes: Mapping[str, Any] = row.settings | {"seed": self.recipe.seed + seed}
        if row.short:
            changes = {**changes, "backbone.epochs": self.recipe.backbone.epochs * SHORT_SCHEDULE}
        return self.recipe.changed(changes)

    def _pooled_backbone(self) -> Path:
        run = self._train("A", 0)
        if not (file := self.work / "pooled.keras").exists():
            import keras

            backbone = prn_keras.load_model(run).get_layer("backbone")
            pool = keras.layers.GlobalAveragePooling2D(keepdims=True)
            with written_aside(file) as aside:
                keras.Model(backbone.input, pool(backbone.output)).save(aside)
        return file
