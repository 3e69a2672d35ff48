"""The command line that the scripts in `experiments/` share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from data_tools.environment import print_in_any_encoding, silence_libraries
from data_tools.errors import InputError, Interrupted
from prn_keras.training.devices.cluster import read_cluster


def run(main: Callable[..., None], *arguments: Any) -> None:
    """Calls `main`, and ends on bad input as `prn` does: with one line and a non-zero exit."""
    print_in_any_encoding()
    silence_libraries()
    try:
        main(*arguments)
    except (InputError, Interrupted, OSError) as error:
        sys.exit(str(error))


def recipe_parser(description: str, preset: str = "cpu") -> argparse.ArgumentParser:
    """A parser with the three options that choose the settings."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--preset", default=preset, help="default: %(default)s")
    parser.add_argument("--config", type=Path, metavar="FILE.toml")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    return parser


def training_parser(description: str, preset: str = "cpu") -> argparse.ArgumentParser:
    """A parser for a script that trains one model and scores it on LFW."""
    parser = recipe_parser(description, preset)
    parser.add_argument("--data", required=True, type=Path, help="photos, or a prepared set")
    parser.add_argument("--lfw", required=True, type=Path, help="LFW's photos and pairs.txt")
    parser.add_argument("--out", required=True, type=Path, help="the run folder to create")
    parser.add_argument("--backbone", type=Path, help="reuse this run's trained backbone")
    return parser


def run_training(
    main: Callable[[argparse.Namespace], None], parser: argparse.ArgumentParser
) -> None:
    """Like `run`, with the arguments of a `training_parser`."""
    args = parser.parse_args()
    if not (args.lfw / "pairs.txt").is_file():  # say so now, not after the training
        sys.exit(f"{args.lfw}: has no pairs.txt")
    run(main, args)


def is_chief() -> bool:
    """False on all but one of the workers that train a run together. That one scores it."""
    return read_cluster().is_chief
