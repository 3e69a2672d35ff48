"""Making the rows that have no results file yet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, product
from pathlib import Path

from comparison import design, records
from comparison.design import ROWS, Row
from comparison.faces import Faces
from comparison.measures import measure
from comparison.workshop import Trained, Workshop
from data_tools.errors import InputError, first_of
from data_tools.progress import note
from data_tools.protocols.kinds import AllPairs, ListedPairs
from prn_keras.runs.folder import is_finished
from prn_keras.runs.settings import Config
from prn_keras.training.starting_point import Start


@dataclass(frozen=True)
class Study:
    """`recipe` trains a backbone, and `tuning` is for the rows on the imported run `pretrained`."""

    recipe: Config
    tuning: Config
    pretrained: Path | None
    faces: Faces
    lfw: ListedPairs
    cross_pose: AllPairs
    work: Path
    results: Path
    workshop: Workshop = field(default_factory=Workshop)

    def run(self, names: Sequence[str], seeds: int | None = None) -> None:
        if not self.pretrained and (needing := [name for name in names if ROWS[name].pretrained]):
            raise InputError(f"the row {first_of(needing)} needs --pretrained")
        scored_on = records.digest(p.name for p in self.lfw.photos + self.cross_pose.photos)
        for name, row in ROWS.items():  # before any work, so that two recipes never mix
            for seed in row.seeds if name != "face-A" else ():
                if (file := records.study_file(self.results, name, seed)).exists():
                    records.read_record(file).check(file, self._config(row, seed), scored_on)
        # Rows that share a frozen part come together, and among them each seed's.
        for _, together in groupby(names, lambda name: (ROWS[name].pretrained, ROWS[name].tuned)):
            for seed, name in product(range(seeds or design.SEEDS), list(together)):
                if (
                    seed in ROWS[name].seeds
                    and not (file := records.study_file(self.results, name, seed)).exists()
                ):
                    note(f"Row {name}, seed {seed}")
                    self._record(name, seed, scored_on).write(file)

    def _record(self, name: str, seed: int, scored_on: str) -> records.Record:
        row, trained = ROWS[name], self._train(name, seed)
        embed = partial(self.workshop.embed, trained, mirror=row.mirror)
        figures = measure(embed, row, self.faces, self.lfw, self.cross_pose)
        # Another machine has to train A again, and gets other weights.
        run = trained.run | {"backbone_digest": trained.frozen[0]}
        return records.record_of(run, trained.config, scored_on, figures)

    def _train(self, name: str, seed: int) -> Trained:
        row, out = ROWS[name], self.work / "runs" / f"{name}-{seed}"
        if name == "face-A":
            return self.workshop.load(Path(str(self.pretrained)))
        base = self.work / "runs" / f"{row.on}-0" if row.on else self.pretrained
        if row.on and not is_finished(Path(str(base))):
            self._train(row.on, 0)
        if row.model != "A":
            start = Start.of(base, None)
        else:
            start = Start.of(None, base) if row.tuned else Start()
        is_base = seed == 0 and any(other.on == name for other in ROWS.values())
        data, config = self.faces.training_set(row), self._config(row, seed)
        trained = self.workshop.train(
            row.model, data, out, config, start, pooled=row.pooled, export=is_base
        )
        return self.workshop.load(out) if is_base else trained

    def _config(self, row: Row, seed: int) -> Config:
        recipe = self.tuning if row.pretrained else self.recipe
        settings = row.settings | {"seed": recipe.recipe.seed + seed}
        if row.model == "A":  # a backbone's rows train on everyone
            settings["fusion.held_out_people"] = 0
        return recipe.changed(settings)
