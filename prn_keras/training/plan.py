"""What a run will do, settled and checked before TensorFlow loads."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from data_tools.errors import InputError
from data_tools.prepared.store import PreparedSet
from data_tools.progress import note
from prn_keras.models import STAGES
from prn_keras.runs.description import RunDescription, preparation_fields
from prn_keras.runs.effects import idle_settings, of_absent_parts, part_of, refuse_idle
from prn_keras.runs.settings import REGISTRIES, Config, spelt_out
from prn_keras.training.data.batches import Batches
from prn_keras.training.data.benchmark import Monitor
from prn_keras.training.devices.cluster import read_cluster
from prn_keras.training.saving.resuming import as_begun, check_can_train, stopped_run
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
        score: tuple[str, str | PathLike[str]] | None = None,
        map_cache: str | PathLike[str] | None = None,
    ) -> None:
        self.map_cache = Path(map_cache) if map_cache else None
        if self.map_cache and self.map_cache.is_file():
            raise InputError(f"{map_cache}: is a file, and the cache of maps is a folder")
        self.out, self.start, self.cluster = out, start, read_cluster()
        self.monitor = Monitor(score[0].lower(), Path(score[1])) if score else None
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


def settled(model: str, asked: Config, start: Start, out: Path) -> Config:
    """A stopped run's own settings, or else those asked for, with the start's architecture."""
    if model not in STAGES:
        raise InputError(f"no model {model!r}; choose A, B or C")
    start.check(model, asked)
    config, overruled = start.inherited(model, asked)
    has_no_head = model != "A" and config.architecture.prn.relations == "none"
    if has_no_head and (model == "C" or config.architecture.fusion.kind == "mix"):
        raise InputError("setting prn.relations=none is for model B with fusion.kind=dense")
    if stopped_run(out):
        given = spelt_out(dict.fromkeys(asked.given)).keys() - overruled.keys()
        return as_begun(out, replace(config, given=frozenset(given)))
    absent = of_absent_parts(asked.given, model)  # one file may serve models A, B and C
    refuse_idle(asked.given - set(absent), idle_settings(config) | overruled)
    return config


def _batches(prepared: PreparedSet, config: Config, start: Start, out: Path) -> Batches:
    """People are held out only where it is known that the start did not train on them here."""
    earlier = start.trained_on
    if start.run.get("people") and not (earlier.tags or earlier.older_tags):
        return Batches(prepared, config.recipe)
    batches, begun = Batches(prepared, config.recipe, earlier), stopped_run(out)
    began_with_all = begun and begun["training_faces"] + begun["validation_faces"] == batches.faces
    if began_with_all and batches.held_out_names:
        return Batches(prepared, config.recipe)
    return batches
