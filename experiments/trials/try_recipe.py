"""Try settings without touching a test set: train on three people in four, and score the others.

    python experiments/trials/try_recipe.py --data prepared/train --work trials start \\
        --untrained mobilefacenet
    python experiments/trials/try_recipe.py --data prepared/train --work trials long \\
        --against start --init mobilefacenet --set backbone.epochs=32

Each trial is kept in --results, so a later one can be compared with it on any machine.
"""

import argparse
import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import trial_records as records

import prn_keras
from data_tools import Face, PreparedSet
from data_tools.photos.decoding import encode_crop
from data_tools.prepared.augmentation import Chances, augmented
from data_tools.prepared.store import DATABASE
from data_tools.writing import written_aside
from prn_keras.cli import scripts
from prn_keras.embedding.embedder import embed_faces
from prn_keras.embedding.networks import open_model
from prn_keras.evaluation.resampling import Figure, resample
from prn_keras.scores.all_pairs import all_pairs

HELD_OUT = slice(None, None, 4)
MOST_FACES_A_PERSON = 14  # or the few with many photos would give most same-person pairs
FRONTAL_YAW = 25
SHOWN = {"eer": "eer", "tar_at_far_0.001": "tar at 0.001"}
CHANGES = {
    "frontal in clutter": Chances(random_background=1),
    "frontal, half painted": Chances(occlusion=0.5),
}


def main(args: argparse.Namespace) -> None:
    file, run = args.results / f"{args.name}.json", args.work / "runs" / args.name
    config = prn_keras.load_config(args.preset, args.config, args.set)
    with PreparedSet(args.data) as prepared:
        people, baseline = prepared.index().people[HELD_OUT], None
        scored_on = records.digest(people)
        if args.against:
            baseline = records.read_record(other := args.results / f"{args.against}.json")
            baseline.check(other, None, scored_on)
        is_trained, data = not (args.untrained or args.adapt), args.work / "data"
        if not (args.untrained or file.exists()):
            copy_without(args.data, people, data)
        if not (is_trained or file.exists()):
            if args.adapt:
                prn_keras.adapt(args.adapt, data, run, occlusion=config.recipe.occlusion > 0)
            figures = score_held_out(Path(args.untrained or run), prepared)
            records.Record({"model": "A"}, {}, scored_on, records.rounded(figures)).write(file)
        elif not file.exists():
            about = prn_keras.train(
                args.model, data, run, config, backbone=args.backbone, init=args.init
            )
            records.record_of(dict(about), config, scored_on, score_held_out(run, prepared)).write(
                file
            )

    record = records.read_record(file)
    record.check(file, config if is_trained else None, scored_on)
    for name, figure in record.figures.items():
        line = f"{name:36}{figure.value:7.2%}"
        if baseline and name in baseline.figures:
            change = figure.less(baseline.figures[name])
            line += (
                f"  {100 * change.value:+.2f} ± {100 * change.margin:.2f} against {args.against}"
            )
        print(line)


def copy_without(prepared: Path, people: Sequence[str], out: Path) -> None:
    with written_aside(out / DATABASE) as aside:
        shutil.copyfile(prepared / DATABASE, aside)
        with closing(sqlite3.connect(aside)) as db, db:
            db.executemany("DELETE FROM faces WHERE person = ?", [(name,) for name in people])


def held_out_faces(prepared: PreparedSet) -> tuple[list, np.ndarray, np.ndarray]:
    """With their labels, and whether each is frontal."""
    index, rng = prepared.index(), np.random.RandomState(0)
    chosen = [
        rng.permutation(index.ids[index.labels == person])[:MOST_FACES_A_PERSON]
        for person in range(len(index.people))[HELD_OUT]
    ]
    ids, labels = np.concatenate(chosen), np.repeat(range(len(chosen)), list(map(len, chosen)))
    return prepared.faces(ids), labels, np.abs(prepared.head_poses(ids)[:, 1]) < FRONTAL_YAW


def score_held_out(model: Path, prepared: PreparedSet) -> dict[str, Figure]:
    """Clutter round the tight crops stands in for whole photos, and paint for real occlusion."""
    faces, labels, frontal = held_out_faces(prepared)
    network = open_model(model).embed
    rows, fronts = embed_faces(network, faces), [faces[n] for n in np.flatnonzero(frontal)]
    figures = score_all_pairs("all", rows, labels)
    figures |= score_all_pairs("frontal", rows[frontal], labels[frontal])
    for name, chances in CHANGES.items():
        changed_rows = embed_faces(network, changed(fronts, chances))
        figures |= score_all_pairs(name, changed_rows, labels[frontal])
    return figures


def changed(faces: Sequence[Face], chances: Chances) -> list[Face]:
    images, _ = augmented(
        faces, np.zeros(len(faces), bool), [[n] for n in range(len(faces))], chances
    )
    return [replace(face, jpeg=encode_crop(x)) for face, x in zip(faces, images, strict=True)]


def score_all_pairs(name: str, rows: np.ndarray, labels: np.ndarray) -> dict[str, Figure]:
    found = resample(all_pairs(rows, labels), labels)
    return {f"{name}/{short}": found[key] for key, short in SHOWN.items() if key in found}


if __name__ == "__main__":
    parser = scripts.recipe_parser(__doc__, preset="finetune")
    parser.add_argument("name", help="of this trial")
    parser.add_argument("--data", required=True, type=Path, help="a prepared set")
    parser.add_argument("--work", required=True, type=Path, help="a folder for the networks")
    parser.add_argument(
        "--results", type=Path, default=Path(__file__).parents[1] / "results/trials"
    )
    parser.add_argument("--model", default="C", choices="ABC")
    parser.add_argument("--backbone", metavar="MODEL", help="as for prn train")
    parser.add_argument("--init", metavar="MODEL", help="as for prn train")
    parser.add_argument("--untrained", metavar="MODEL", help="score this model as it is")
    parser.add_argument("--adapt", metavar="MODEL", help="adapt it; --set occlusion=1 paints too")
    parser.add_argument("--against", metavar="NAME", help="compare with this trial")
    scripts.run(main, parser.parse_args())
