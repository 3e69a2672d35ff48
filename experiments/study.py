"""Test the papers' claims: do the relations, the identity state and the margin help?

    python experiments/study.py --train train --lfw lfw --cross-pose cross_pose --work study \\
        --pretrained runs/imported

Each finished run leaves a small file in --results, and is not made again. So the same command
carries on after an interruption, also on another machine. Without --train, it only writes the
tables and the plot from those files. docs/results.md has the method.
"""

import argparse
from pathlib import Path

import arguments
import failures
from comparison import summary
from comparison.design import ROWS, TUNING
from comparison.faces import Faces

import prn_keras
from data_tools import InputError
from data_tools.environment import prefer_onednn
from data_tools.protocols.folder import read_folder
from data_tools.protocols.lfw import read_lfw


def main(args: argparse.Namespace) -> None:
    if args.train:
        prefer_onednn()
        from comparison.running import Study

        recipe = prn_keras.load_config(args.preset, args.config, args.set)
        faces = Faces(args.train, args.work, args.mesh_model)
        tests = read_lfw(args.lfw), read_folder(args.cross_pose)
        tuning = prn_keras.load_config("finetune", None, [*TUNING, *args.set_pretrained])
        rows = args.rows or [
            name for name, row in ROWS.items() if args.pretrained or not row.pretrained
        ]
        Study(recipe, tuning, args.pretrained, faces, *tests, args.work, args.results).run(
            rows, args.seeds
        )

    results = summary.read_results(args.results)
    if not any(results.values()):
        raise InputError(f"{args.results}: has no finished rows; give --train to make them")
    summary.plot(results, args.results / "study.png")
    (args.results / "study.md").write_text(tables := summary.tables(results), encoding="utf-8")
    print(tables)


if __name__ == "__main__":
    parser = arguments.recipe_parser(__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; default: all of them")
    parser.add_argument("--train", type=Path, help="photos, a folder per person")
    parser.add_argument("--lfw", type=Path, help="LFW's photos and pairs.txt")
    parser.add_argument("--cross-pose", type=Path, help="other people's frontal* and profile*")
    parser.add_argument("--work", type=Path, help="a folder for the prepared sets and networks")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results/study")
    parser.add_argument("--mesh-model", type=Path, metavar="FILE")
    parser.add_argument("--seeds", type=int, metavar="N", help="make only each row's first N")
    parser.add_argument("--pretrained", type=Path, metavar="RUN", help="from prn import")
    parser.add_argument(
        "--set-pretrained",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="--set, for its rows",
    )
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"no row {min(unknown)}; choose from {', '.join(ROWS)}")
    if len({path is None for path in (args.train, args.lfw, args.cross_pose, args.work)}) > 1:
        parser.error("--train, --lfw, --cross-pose and --work go together")
    failures.run(main, args)
