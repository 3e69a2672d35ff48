"""Try settings without touching a test set: train on four people in five, and score the others.

    python experiments/try_recipe.py --data prepared/train --work trials base
    python experiments/try_recipe.py --data prepared/train --work trials long --against base \\
        --set backbone.epochs=32

Each trial is kept in --results, so a later one can be compared with it on any machine.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import arguments
import failures
import numpy as np
from comparison import records, scoring, sets
from comparison.faces import cluttered

import prn_keras
from data_tools import PreparedSet
from data_tools.environment import prefer_onednn
from prn_keras.evaluation.resampling import Figure
from prn_keras.training.starting_point import Start

HELD_OUT = slice(None, None, 5)
MOST_FACES_A_PERSON = 14  # or the few with many photos would give most same-person pairs
FRONTAL_YAW = 30


def main(args: argparse.Namespace, workshop: Any = None) -> None:
    file, runs = args.results / f"{args.name}.json", args.work / "runs"
    config = prn_keras.load_config(args.preset, args.config, args.set)
    if args.model == "A":  # the trial holds out people of its own
        config = config.changed({"fusion.held_out_people": 0})
    with PreparedSet(args.data) as prepared:
        people, baseline = prepared.index().people[HELD_OUT], None
        scored_on = records.digest(people)
        if args.against:
            baseline = records.read_record(other := args.results / f"{args.against}.json")
            baseline.check(other, None, scored_on)
        start = Start.of(
            *(
                name and (Path(name) if Path(name).exists() else runs / name)
                for name in (args.backbone, args.init)
            )
        )
        is_untrained = args.model == "A" and start.is_frozen
        if not file.exists():
            prefer_onednn()
            from comparison.workshop import Workshop

            workshop, data = workshop or Workshop(), args.work / "data"
            sets.without_people(args.data, people, data)
            if is_untrained:
                trained = workshop.load(start.path)
            else:
                trained = workshop.train(
                    args.model, data, runs / args.name, config, start, export=args.model == "A"
                )
            figures = score_held_out(partial(workshop.embed, trained), prepared)
            records.record_of(trained.run, trained.config, scored_on, figures).write(file)

    record = records.read_record(file)
    record.check(file, None if is_untrained else start.inherited(args.model, config)[0], scored_on)
    for name, figure in record.figures.items():
        line = f"{name:24}{figure.value:7.2%}"
        if baseline and name in baseline.figures:
            change = figure.less(baseline.figures[name])
            line += (
                f"  {100 * change.value:+.2f} ± {100 * change.margin:.2f} against {args.against}"
            )
        print(line)


def score_held_out(embed: Callable, prepared: PreparedSet) -> dict[str, Figure]:
    index, rng = prepared.index(), np.random.RandomState(0)
    chosen = [
        rng.permutation(index.ids[index.labels == person])[:MOST_FACES_A_PERSON]
        for person in range(len(index.people))[HELD_OUT]
    ]
    faces = prepared.faces(np.concatenate(chosen))
    labels = np.repeat(range(len(chosen)), [len(ids) for ids in chosen])
    frontal = np.abs([face.yaw for face in faces]) < FRONTAL_YAW

    rows = (branches := embed(faces))["embedding"]
    figures = scoring.score_all_pairs("all", rows, labels)
    figures |= scoring.score_all_pairs("frontal", rows, labels, frontal[:, None] & frontal)
    figures |= scoring.score_all_pairs(
        "with mirror", embed(faces, mirror=True)["embedding"], labels
    )
    clutter = np.random.default_rng(0)
    surrounded = embed([cluttered(face, clutter) for face in faces])["embedding"]
    figures |= scoring.score_all_pairs("in clutter", surrounded, labels)
    if "relational" in branches:
        figures |= scoring.score_all_pairs("PRN alone", branches["relational"], labels)
    return figures


if __name__ == "__main__":
    parser = arguments.recipe_parser(__doc__)
    parser.add_argument("name", help="of this trial")
    parser.add_argument("--data", required=True, type=Path, help="a prepared set")
    parser.add_argument("--work", required=True, type=Path, help="a folder for the networks")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results/trials")
    parser.add_argument("--model", default="A", choices="ABC")
    parser.add_argument("--backbone", metavar="NAME", help="this trial's or run's, frozen")
    parser.add_argument("--init", metavar="NAME", help="train on from this trial or run")
    parser.add_argument("--against", metavar="NAME", help="compare with this trial")
    failures.run(main, parser.parse_args())
