"""`train`: check everything that can be checked at once, then hand over to TensorFlow."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from data_tools.environment import prefer_onednn, use_tensorflow
from data_tools.prepared.store import PreparedSet
from data_tools.progress import note
from data_tools.writing import check_output_folder
from prn_keras.runs.description import RunDescription, stored_fields
from prn_keras.runs.folder import RUN_FILE, finished_run, is_finished
from prn_keras.runs.presets import load_config
from prn_keras.runs.settings import Config
from prn_keras.training.data.benchmark import Benchmark
from prn_keras.training.plan import Plan, settled
from prn_keras.training.saving.checkpoints import Checkpoints
from prn_keras.training.starting_point import Start
from prn_keras.workflows.inputs import as_prepared, as_run


def train(
    model: str,
    data: str | PathLike[str],
    out: str | PathLike[str],
    config: Config | None = None,
    *,
    backbone: str | PathLike[str] | None = None,
    init: str | PathLike[str] | None = None,
    devices: int | None = None,
    score: Benchmark | Sequence[Benchmark] | None = None,
    map_cache: str | PathLike[str] | None = None,
) -> RunDescription:
    """Train model "A", "B" or "C" into the run folder `out`, or resume it.

    A run that has finished with the same data and settings is left as it is.

    Args:
        data: A prepared set, or photos, which are prepared as the starting model needs.
        config: From `load_config`; by default `cpu`, or `finetune` on a pretrained model.
        backbone: A name from `prn models`, a finished run, an exported folder, or a `.keras`
            network from faces (RGB in 0..1) to feature maps. It takes the first stage's place.
        init: The same, or a stopped run. Every part that it has starts from its weights, and all
            are trained.
        devices: How many GPUs to use; all by default. Without a GPU, logical CPU devices.
        score: A pair benchmark and its data, as for `evaluate`, to score after each epoch; or a
            list of those.
        map_cache: A folder that keeps the frozen backbone's maps, for other runs on the same faces.

    Returns what the run's `run.json` holds.

    >>> trial = load_config("demo", settings={"max_steps": 2, "backbone.blocks": [1]})
    >>> run = train("A", "prepared", "runs/trial", trial, devices=1)
    >>> run["people"], run["finished"]
    (6, True)
    """
    check_output_folder(out := Path(out), RUN_FILE, "run")
    start = start_of(backbone, init)
    config = config or load_config(start.preset)
    settled(model, config, start, out)  # refuses now, and not after the photos are prepared
    with PreparedSet(as_prepared(data, start.run.get("preparation"))) as prepared:
        plan = Plan(model, prepared, out, config, start, score, map_cache)
        if is_finished(out):
            note(f"{out}: has finished training already, with these settings")
            if plan.cluster.is_chief:
                Checkpoints(out).remove()  # which a kill at the very end leaves
            return stored_fields(finished_run(out))
        prefer_onednn()
        use_tensorflow()
        from prn_keras.training.stages import Training

        return Training(plan, devices).run()


def start_of(backbone: str | PathLike[str] | None, init: str | PathLike[str] | None) -> Start:
    return Start.of(backbone and as_run(backbone), init and as_run(init))
