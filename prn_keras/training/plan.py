"""What a run will do, settled and checked before TensorFlow loads."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from data_tools.errors import InputError
from data_tools.prepared.store import PreparedSet
from data_tools.progress import note
from prn_keras.models import STAGES
from prn_keras.runs.description import RunDescription, preparation_fields
from prn_keras.runs.effects import (
    idle_settings,
    of_absent_parts,
    part_of,
    refuse_idle,
    settings_in_effect,
)
from prn_keras.runs.settings import REGISTRIES, Config, spelt_out
from prn_keras.training.data.batches import Batches
from prn_keras.training.data.benchmark import Benchmark, Monitor
from prn_keras.training.devices.cluster import read_cluster
from prn_keras.training.saving.resuming import as_begun, begun_run, check_can_train
from prn_keras.training.starting_point import Start


class Plan:
    """`description` is what goes into run.json."""

    def __init__(
        self,
        model: str,
        prepared: PreparedSet,
        out: Path,
        config: Config,
        start: Start,
        score: Benchmark | Sequence[Benchmark] | None = None,
        map_cache: str | PathLike[str] | None = None,
    ) -> None:
        self.map_cache = Path(map_cache) if map_cache else None
        if self.map_cache and self.map_cache.is_file():
            raise InputError(f"{map_cache}: is a file, and the cache of maps is a folder")
        self.out, self.start, self.cluster = out, start, read_cluster()
        self.monitor = Monitor(score) if score else None
        start.check_faces(prepared)
        self.config = config = settled(model, config, start, out)
        if absent := of_absent_parts(config.given, model):
            note(f"Not used by model {model}: {', '.join(absent)}")
        self.stages = list(STAGES[model])
        if start.is_frozen:
            self.stages.remove("backbone")
        if model != "A" and config.architecture.fusion.kind == "mix":
            self.stages.remove("fusion")
        if model != "A" and config.architecture.prn.relations == "none":
            self.stages.remove("prn")
        config.check_registered(name for name in REGISTRIES if part_of(name) in self.stages)

        self.batches = batches = _batches(prepared, config, start, out)
        self.description: RunDescription = {
            "model": model,
            **preparation_fields(batches.preparation),
            "size": batches.preparation.size,
            "people": len(batches.trained_names),
            "held_out_people": len(batches.held_out_names),
            "training_faces": len(batches.training_faces),
            "validation_faces": len(batches.validation_faces),
            "data_digest": batches.digest,
            **start.described(),
            "finished": False,
        }
        check_can_train(out, self.description)
        if config.recipe.class_filter.share:
            note(f"The class filter kept {batches.filtered}")

    def use_precision(self, precision: str) -> None:
        self.config = self.config.changed({"precision": precision})
        self.batches.recipe = self.config.recipe


def settled(model: str, asked: Config, start: Start, out: Path, exactly: bool = False) -> Config:
    """A begun run's own settings, or else those asked for, with the start's architecture.

    Of a stopped run's, only those that were given must agree. Of a finished run's, or if `exactly`,
    all must.
    """
    if not (begun := begun_run(out)):
        return settled_for_a_new_run(model, asked, start)
    config = settled_for_a_new_run(model, replace(asked, given=frozenset()), start)
    given = set(spelt_out(dict.fromkeys(asked.given)))
    if exactly or begun.get("finished"):
        check_can_train(out, begun | {"model": model})
        given.update(settings_in_effect(config, model))
    given -= start.names_handed_on(model, asked)
    return as_begun(out, replace(config, given=frozenset(given)))


def settled_for_a_new_run(model: str, asked: Config, start: Start) -> Config:
    """Refuses settings that cannot work, and given ones that would have no effect."""
    if model not in STAGES:
        raise InputError(f"no model {model!r}; choose A, B or C")
    start.check(model, asked)
    config, overruled = start.inherited(model, asked)
    has_no_head = model != "A" and config.architecture.prn.relations == "none"
    if has_no_head and (model == "C" or config.architecture.fusion.kind == "mix"):
        raise InputError("setting prn.relations=none is for model B with fusion.kind=dense")
    absent = of_absent_parts(asked.given, model)  # one file may serve models A, B and C
    refuse_idle(asked.given - set(absent), idle_settings(config) | overruled)
    return config


def _batches(prepared: PreparedSet, config: Config, start: Start, out: Path) -> Batches:
    """People are held out only where it is known that the start did not train on them here."""
    earlier = start.trained_on
    if start.run.get("people") and not (earlier.tags or earlier.older_tags):
        return Batches(prepared, config.recipe)
    batches, begun = Batches(prepared, config.recipe, earlier), begun_run(out)
    began_with_all = begun and begun["training_faces"] + begun["validation_faces"] == batches.faces
    if began_with_all and batches.held_out_names:
        return Batches(prepared, config.recipe)
    return batches
