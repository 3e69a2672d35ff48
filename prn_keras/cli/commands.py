"""Each command calls the library and prints."""

import json
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import data_tools
import prn_keras
from data_tools.errors import InputError, first_of
from data_tools.progress import note
from prn_keras import tables

SKIPS_SHOWN = 10


def demo(args: Namespace) -> None:
    from prn_keras.demo import run_demo

    print(tables.demo_report(run_demo(args.out), args.out))


def prepare(args: Namespace) -> None:
    options = _pick(args, "align", "landmarks", "mesh_model", "exclude", "workers")
    summary = data_tools.prepare(args.source, args.out, **options)
    _notes(f"Skipped {path}: {why}" for path, why in list(summary.skipped.items())[:SKIPS_SHOWN])
    if len(summary.skipped) > SKIPS_SHOWN:
        note(f"Skipped {len(summary.skipped) - SKIPS_SHOWN} more; see {args.out}/skipped.txt")
    if summary.stale:
        note(f"{summary.stale} stored faces are of photos since changed or removed. They stay.")
    if summary.undetected:
        note(f"{summary.undetected} faces were not detected. They stay, with a mean face's points.")
    if summary.excluded:
        note(f"{summary.excluded} people are left out by --exclude.")
    counts = {"people": summary.people, "faces": summary.faces, "skipped": len(summary.skipped)}
    text = ", ".join(f"{count} {name}" for name, count in counts.items())
    more = {"new": summary.new, "undetected": summary.undetected, "excluded": summary.excluded}
    print(json.dumps(counts | more) if args.json else f"{args.out}: {text}")


def train(args: Namespace) -> None:
    config = prn_keras.load_config(args.preset, args.config, args.set)
    options = _pick(args, "backbone", "devices", "score")
    run = prn_keras.train(args.model, args.data, args.out, config, **options)
    print(tables.run_report(run, args.out))


def evaluate(args: Namespace) -> None:
    options = _pick(args, "model", "embeddings", "feature", "mirror", "mesh_model", "out")
    figures = prn_keras.evaluate(args.benchmark, args.data, **options)
    print(json.dumps(figures) if args.json else tables.figures_table(figures))


def embed(args: Namespace) -> None:
    options = _pick(args, "feature", "central_crop", "all_faces", "mesh_model")
    result = prn_keras.embed(args.model, args.photos, args.out, **options)
    _notes(result.notes())
    crops = f", {len(result.missing_faces)} of central crops" if result.missing_faces else ""
    print(f"{args.out}: {len(result.paths)} embeddings{crops}, {len(result.skipped)} skipped")


def verify(args: Namespace) -> None:
    recognizer = _recognizer(args)
    result = recognizer.verify(*args.photos)
    _notes([*result.notes, *_about_threshold(recognizer, args)])
    fields = _pick(result, "distance", "threshold", "same")
    print(json.dumps(fields) if args.json else tables.verdict(result))


def identify(args: Namespace) -> None:
    recognizer = _recognizer(args)
    gallery = recognizer.gallery(args.gallery)
    matches = recognizer.identify(gallery, args.photos)
    skips = [f"{match.path}: {match.skipped}" for match in matches if match.skipped]
    if not (found := [match for match in matches if not match.skipped]):
        raise InputError(first_of(skips))
    _notes([*gallery.notes, *(f"Skipped {skip}" for skip in skips)])
    _notes(
        [*(text for match in found for text in match.notes), *_about_threshold(recognizer, args)]
    )
    rows = [{"path": m.path, "person": m.person, "distance": m.distance} for m in found]
    print(json.dumps(rows) if args.json else tables.matches_table(found))


def calibrate(args: Namespace) -> None:
    recognizer = prn_keras.Recognizer.load(args.model, **_pick(args, "mesh_model"))
    people = recognizer.gallery(args.people)
    threshold = recognizer.calibrate(people, **_pick(args, "far"), save=True)
    _notes(
        [*people.notes, tables.threshold_note(recognizer.threshold_from, recognizer.threshold_far)]
    )
    fields = _pick(recognizer, "threshold", "threshold_far")
    print(
        json.dumps(fields) if args.json else f"{args.model}: the threshold is now {threshold:.3f}"
    )


def explain(args: Namespace) -> None:
    options = _pick(args, "other", "out", "mesh_model")
    _notes(prn_keras.explain(args.model, args.photo, **options).notes)
    print(args.out)


def export(args: Namespace) -> None:
    prn_keras.export_model(args.run, args.out, **_pick(args, "format"))
    print(args.out)


def report(args: Namespace) -> None:
    prn_keras.write_report(args.runs, args.out)
    print(args.out)


def pose(args: Namespace) -> None:
    from data_tools.photo_poses import photo_poses

    poses, skipped = photo_poses(args.photos)
    _notes(f"Skipped {path}: {reason}" for path, reason in skipped.items())
    rows = [{"path": path, **angles._asdict()} for path, angles in poses.items()]
    print(json.dumps(rows) if args.json else tables.pose_table(poses))


def plot(args: Namespace) -> None:
    options = _pick(args, "scale", "margin", "xi", "rival_cosine", "run", "csv")
    prn_keras.plot_gradient_scale(args.out, **options)
    print(args.out)


def _recognizer(args: Namespace) -> "prn_keras.Recognizer":
    recognizer = prn_keras.Recognizer.load(args.model, **_pick(args, "mesh_model"))
    if args.threshold is not None:
        recognizer.threshold = args.threshold
    return recognizer


def _about_threshold(recognizer: "prn_keras.Recognizer", args: Namespace) -> list[str]:
    stored = tables.threshold_note(recognizer.threshold_from, recognizer.threshold_far)
    return [stored] if args.threshold is None else []


def _pick(source: object, *names: str) -> dict[str, Any]:
    """The options that were given, so that each default stands in one place."""
    return {name: value for name in names if (value := getattr(source, name)) is not None}


def _notes(lines: Iterable[str]) -> None:
    for line in lines:
        note(line)
