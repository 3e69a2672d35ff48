"""`train`: check everything that can be checked at once, then hand over to TensorFlow."""

from os import PathLike
from pathlib import Path
from typing import Any

from data_tools.environment import prefer_onednn, use_tensorflow
from data_tools.prepared.store import PreparedSet
from prn_keras.runs.presets import load_config
from prn_keras.runs.settings import Config
from prn_keras.training.plan import Plan
from prn_keras.training.starting_point import Start


def train(
    model: str,
    data: str | PathLike[str],
    out: str | PathLike[str],
    config: Config | None = None,
    *,
    backbone: str | PathLike[str] | None = None,
    init: str | PathLike[str] | None = None,
    devices: int | None = None,
    score: tuple[str, str | PathLike[str]] | None = None,
) -> dict[str, Any]:
    """Train model "A", "B" or "C" on a prepared set, into the run folder `out`, or resume it.

    Args:
        config: From `load_config`; by default the `cpu` preset, or `finetune` on an imported model.
        backbone: A finished run, or a `.keras` network from faces (RGB in 0..1) to feature maps.
            It is used as it is, in place of the first stage.
        init: A finished or stopped run, or such a network. Every part that it has starts from its
            weights, and all are trained.
        devices: How many GPUs to use; all by default. Without a GPU, logical CPU devices.
        score: A pair benchmark and its data, as for `evaluate`, to score after each epoch.

    Returns what the run's `run.json` holds.
    """
    with PreparedSet(data) as prepared:
        start = Start.of(backbone, init)
        plan = Plan(model, prepared, Path(out), config or load_config(start.preset), start, score)
        prefer_onednn()
        use_tensorflow()
        from prn_keras.training.stages import Training

        return Training(plan, devices).run()
