"""Measure speed and memory, each against a baseline in the same run. Use an idle Linux machine.

    python experiments/benchmark.py --data PREPARED [head exported pipeline large_set ijb]

`exported` compares with PyTorch if that is installed. `large_set` needs 8 GB of temporary space.
docs/performance.md has the results.
"""

import argparse
import importlib
from pathlib import Path

import failures

PARTS = ("head", "exported", "pipeline", "large_set", "ijb")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", required=True, type=Path, help="real faces, with --align paper")
    parser.add_argument("parts", nargs="*", help="default: all of them")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part {min(unknown)}; choose from {', '.join(PARTS)}")
    for part in args.parts or PARTS:
        module = importlib.import_module(f"speed.{part}")
        print(f"\n{module.__doc__}")
        for line in module.measure(args.data):
            print(f"  {line}", flush=True)


if __name__ == "__main__":
    failures.run(main)
