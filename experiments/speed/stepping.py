"""A model A's training step, set up as a run would, for the parts that time it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

from data_tools.prepared.store import PreparedSet
from prn_keras.models.walking import set_precision
from prn_keras.runs.settings import Config
from prn_keras.training.data.batches import Batches
from prn_keras.training.devices.cluster import Cluster
from prn_keras.training.devices.statistics import BatchStatistics
from prn_keras.training.devices.strategy import strategy_for
from prn_keras.training.networks import starting_model
from prn_keras.training.objectives import Stage
from prn_keras.training.optimizers import build_optimizer, build_train_step
from prn_keras.training.start import Start


@contextmanager
def backbone_step(
    data: Path, config: Config, devices: int | None, start: Start
) -> Iterator[tuple[Callable, Batches]]:
    """A function from a batch to a step, and the batches."""
    strategy = strategy_for(devices, Cluster())
    with PreparedSet(data) as prepared, strategy.scope():
        batches, run = Batches(prepared, config), {"model": "A", **asdict(prepared.preparation)}
        model = starting_model(run | {"size": prepared.preparation.size}, config, start)
        set_precision(model.parts.values(), config.precision)
        stage = Stage("backbone", model, config, batches.people)
        optimizer = build_optimizer(stage.settings, stage.variables, config.precision)
        statistics = BatchStatistics(
            stage.networks, strategy.num_replicas_in_sync, config.synchronize_batch_norm
        )
        with statistics.in_use():
            yield (
                partial(build_train_step(stage, optimizer, strategy, statistics), stop=False),
                batches,
            )
