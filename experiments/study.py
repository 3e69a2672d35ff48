"""Test the papers' claims: do the relations, the identity state and the margin help?

    python experiments/study.py --sets sets --lfw lfw --work study

Each finished run leaves a small file in --results, and is not made again. So the same command
carries on after an interruption; give an empty folder to repeat the study. Without --sets, it only
prints the tables from those files. docs/results.md has the method.
"""

import argparse
from pathlib import Path

from comparison import summary
from comparison.design import ROWS
from comparison.photo_sets import PhotoSets
from comparison.running import Study

from data_tools import InputError
from data_tools.environment import prefer_onednn
from prn_keras.cli import scripts
from prn_keras.plugins import load_plugin

HERE = Path(__file__).parent


def main(args: argparse.Namespace) -> None:
    if args.sets:
        prefer_onednn()  # now, as the plugin loads TensorFlow
        load_plugin(str(HERE / "attention_relations.py"))
        study = Study(PhotoSets(args.sets, args.lfw, args.work), args.work, args.results)
        for seed in args.seeds:
            for name in args.rows or ROWS:
                if seed in ROWS[name].seeds:
                    study.record(name, seed)
    elif not any(args.results.glob("*.json")):
        raise InputError(f"{args.results}: has no finished rows; give --sets to make them")
    print(*summary.tables(args.results), sep="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; default: all of them")
    parser.add_argument("--sets", type=Path, help="the folder that build_sets.py made")
    parser.add_argument("--lfw", type=Path, help="LFW's photos and pairs.txt")
    parser.add_argument("--work", type=Path, help="a folder for the prepared sets and the runs")
    parser.add_argument("--results", type=Path, default=HERE / "results/study")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3), choices=range(3))
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"no row {min(unknown)}; choose from {', '.join(ROWS)}")
    if len({path is None for path in (args.sets, args.lfw, args.work)}) > 1:
        parser.error("--sets, --lfw and --work go together")
    scripts.run(main, args)
