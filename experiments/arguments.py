"""The command line that the training scripts share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import failures


def recipe_parser(description: str, preset: str = "cpu") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--preset", default=preset, help="default: %(default)s")
    parser.add_argument("--config", type=Path, metavar="FILE.toml")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    return parser


def parser(description: str, preset: str = "cpu") -> argparse.ArgumentParser:
    parser = recipe_parser(description, preset)
    parser.add_argument("--data", required=True, type=Path, help="a prepared set")
    parser.add_argument("--lfw", required=True, type=Path, help="LFW's photos and pairs.txt")
    parser.add_argument("--out", required=True, type=Path, help="the run folder to create")
    parser.add_argument("--backbone", type=Path, help="reuse this run's trained backbone")
    return parser


def run(main: Callable[[argparse.Namespace], None], parser: argparse.ArgumentParser) -> None:
    args = parser.parse_args()
    if not (args.lfw / "pairs.txt").is_file():  # say so now, not after the training
        sys.exit(f"{args.lfw}: has no pairs.txt")
    failures.run(main, args)
