"""Commands that make or move a model."""

from typing import Any

import prn_keras
from prn_keras.reporting import tables
from prn_keras.training.start import Start
from prn_keras.workflows.demo import run_demo


def demo(out: str, seed: int | None = None) -> None:
    print(tables.demo_report(run_demo(out, seed), out))


def import_(out: str, **options: Any) -> None:
    print(tables.import_report(prn_keras.import_model(out=out, **options), out))


def train(
    out: str, config: str | None, settings: list[str], preset: str = "", **options: Any
) -> None:
    preset = preset or Start.of(options.get("backbone"), options.get("init")).preset
    recipe = prn_keras.load_config(preset, config, settings)
    print(tables.run_report(prn_keras.train(out=out, config=recipe, **options), out))


def export(out: str, **options: Any) -> None:
    prn_keras.export_model(out=out, **options)
    print(out)
