"""Try settings without touching a test set: train on four people in five, and score the others.

    python experiments/try_recipe.py --data prepared/train --work trials base
    python experiments/try_recipe.py --data prepared/train --work trials long --against base \\
        --set backbone.epochs=32

Each trial is kept in --results, so a later one can be compared with it on any machine.
"""

import argparse
from pathlib import Path

import arguments
import failures
import numpy as np
from comparison import records, scoring, sets
from comparison.resampling import Figure, difference

import prn_keras
from data_tools import PreparedSet
from prn_keras.runs.folder import finished_run
from prn_keras.runs.presets import stored_config

HELD_OUT = slice(None, None, 5)
MOST_FACES_A_PERSON = 14  # or the few with many photos would give most same-person pairs
FRONTAL_YAW = 30


def main(args: argparse.Namespace) -> None:
    file, run = args.results / f"{args.name}.json", args.work / "runs" / args.name
    config, backbone = prn_keras.load_config(args.preset, args.config, args.set), None
    if args.backbone:
        backbone = args.work / "runs" / args.backbone
        theirs = stored_config(backbone).backbone
        config = config.model_copy(update={"backbone": theirs})
    with PreparedSet(args.data) as prepared:
        people, baseline = prepared.index().people[HELD_OUT], None
        scored_on = records.digest(people)
        if args.against:
            baseline = records.read_record(other := args.results / f"{args.against}.json")
            baseline.check(other, None, scored_on)
        if not file.exists():
            sets.without_people(args.data, people, args.work / "data")
            records.finish_training(args.model, args.work / "data", run, config, backbone)
            records.record_of(run, scored_on, score_held_out(run, prepared)).write(file)

    record = records.read_record(file)
    record.check(file, config, scored_on)
    for name, figure in record.figures.items():
        line = f"{name:24}{figure.value:7.2%}"
        if baseline and name in baseline.figures:
            change, margin = difference(figure, baseline.figures[name])
            line += f"  {100 * change:+.2f} ± {100 * margin:.2f} against {args.against}"
        print(line)


def score_held_out(run: Path, prepared: PreparedSet) -> dict[str, Figure]:
    index, rng = prepared.index(), np.random.RandomState(0)
    chosen = [
        rng.permutation(index.ids[index.labels == person])[:MOST_FACES_A_PERSON]
        for person in range(len(index.people))[HELD_OUT]
    ]
    faces = prepared.faces(np.concatenate(chosen))
    labels = np.repeat(range(len(chosen)), [len(ids) for ids in chosen])
    frontal = np.abs([face.yaw for face in faces]) < FRONTAL_YAW

    rows = scoring.embed(run, faces, mirror=False)
    figures = scoring.score_all_pairs("all", rows, labels)
    figures |= scoring.score_all_pairs("frontal", rows, labels, frontal[:, None] & frontal)
    figures |= scoring.score_all_pairs("with mirror", scoring.embed(run, faces), labels)
    if finished_run(run)["model"] != "A":
        relational = scoring.embed(run, faces, "relational", mirror=False)
        figures |= scoring.score_all_pairs("PRN alone", relational, labels)
    return figures


if __name__ == "__main__":
    parser = arguments.recipe_parser(__doc__)
    parser.add_argument("name", help="of this trial")
    parser.add_argument("--data", required=True, type=Path, help="a prepared set")
    parser.add_argument("--work", required=True, type=Path, help="a folder for the networks")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results/trials")
    parser.add_argument("--model", default="A", choices="ABC")
    parser.add_argument("--backbone", metavar="NAME", help="reuse this trial's backbone")
    parser.add_argument("--against", metavar="NAME", help="compare with this trial")
    failures.run(main, parser.parse_args())
