"""What a run will do, settled and checked before TensorFlow loads."""

from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

from data_tools.errors import InputError
from data_tools.prepared.store import PreparedSet
from data_tools.progress import note
from prn_keras.models import STAGES
from prn_keras.runs.folder import check_free_for_training
from prn_keras.runs.people import TrainedOn
from prn_keras.runs.settings import Config
from prn_keras.training.data.batches import Batches
from prn_keras.training.data.benchmark import Monitor
from prn_keras.training.devices.cluster import Cluster, read_cluster
from prn_keras.training.saving.resuming import as_begun, check_can_train
from prn_keras.training.start import Start


@dataclass(frozen=True)
class Plan:
    """`description` is what goes into run.json."""

    description: dict[str, Any]
    out: Path
    batches: Batches
    config: Config
    start: Start
    cluster: Cluster
    monitor: Monitor | None

    @classmethod
    def of(
        cls,
        model: str,
        prepared: PreparedSet,
        out: Path,
        config: Config,
        start: Start,
        score: tuple[str, str | PathLike[str]] | None = None,
    ) -> Self:
        if model not in STAGES:
            raise InputError(f"no model {model!r}; choose A, B or C")
        check_free_for_training(out)
        monitor = Monitor(score[0].lower(), Path(score[1])) if score else None
        config = as_begun(out, start.settings(model, config))
        start.check(model, config, prepared)
        # People new to the backbone can judge the mix, if the heads don't meet them either.
        is_mixed = model != "A" and config.fusion.kind == "mix"
        judges = is_mixed and not start.has_met(prepared.index().people)
        batches = Batches(prepared, config, config.fusion.held_out_people * judges)
        check_can_train(out, description := _describe(model, batches, start))
        if config.class_filter.share:
            note(
                f"The class filter kept {batches.people} of {batches.people_in_set} people, "
                f"and {batches.faces} of {batches.faces_in_set} faces"
            )
        return cls(description, out, batches, config, start, read_cluster(), monitor)

    @property
    def trained_on(self) -> TrainedOn:
        """The people of this run, and of the finished runs that it comes from."""
        return self.start.trained_on.adding(self.batches.names)

    @property
    def stages(self) -> tuple[str, ...]:
        return STAGES[self.description["model"]][self.start.is_frozen :]


def _describe(model: str, batches: Batches, start: Start) -> dict[str, Any]:
    return {
        "model": model,
        **asdict(batches.preparation),
        "size": batches.preparation.size,
        "people": batches.people,
        "training_faces": len(batches.training_faces),
        "validation_faces": len(batches.validation_faces),
        "data_digest": batches.digest,
        **start.described(),
        "finished": False,
    }
