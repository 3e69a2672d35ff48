"""The command line that model_a.py, model_b.py and model_c.py share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from data_tools import InputError


def run(main: Callable[[argparse.Namespace], None], description: str) -> None:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", required=True, type=Path, help="a prepared set")
    parser.add_argument("--lfw", required=True, type=Path, help="LFW's photos and pairs.txt")
    parser.add_argument("--out", required=True, type=Path, help="the run folder to create")
    parser.add_argument("--preset", default="cpu", help="demo, cpu or paper; default: cpu")
    parser.add_argument("--backbone", type=Path, help="reuse this run's trained backbone")
    parser.add_argument("--config", type=Path, metavar="FILE.toml")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    if not (args.lfw / "pairs.txt").is_file():  # say so now, not after the training
        sys.exit(f"{args.lfw}: has no pairs.txt")
    try:
        main(args)
    except (InputError, OSError) as error:
        sys.exit(str(error))
