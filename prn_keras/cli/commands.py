"""Each command calls the library and prints. Its arguments are those of `parser.py`."""

import json
from typing import Any

import data_tools
import prn_keras
from data_tools.errors import InputError, first_of
from data_tools.progress import note
from prn_keras.reporting import tables
from prn_keras.training.start import Start
from prn_keras.workflows.demo import run_demo
from prn_keras.workflows.pose import photo_poses

SKIPS_SHOWN = 10


def demo(out: str) -> None:
    print(tables.demo_report(run_demo(out), out))


def prepare(out: str, as_json: bool = False, **options: Any) -> None:
    summary = data_tools.prepare(out=out, **options)
    note(*(f"Skipped {path}: {why}" for path, why in list(summary.skipped.items())[:SKIPS_SHOWN]))
    if len(summary.skipped) > SKIPS_SHOWN:
        note(f"Skipped {len(summary.skipped) - SKIPS_SHOWN} more; see {out}/skipped.txt")
    if summary.stale:
        note(f"{summary.stale} stored faces are of photos since changed or removed. They stay.")
    if summary.undetected:
        note(f"{summary.undetected} faces were not detected. They stay, with a mean face's points.")
    if summary.excluded:
        note(f"{summary.excluded} people are left out by --exclude.")
    counts = {"people": summary.people, "faces": summary.faces, "skipped": len(summary.skipped)}
    text = ", ".join(f"{count} {name}" for name, count in counts.items())
    more = _fields(summary, "new", "undetected", "excluded")
    print(json.dumps(counts | more) if as_json else f"{out}: {text}")


def import_(out: str, **options: Any) -> None:
    print(tables.import_report(prn_keras.import_model(out=out, **options), out))


def train(
    out: str, config: str | None, settings: list[str], preset: str = "", **options: Any
) -> None:
    preset = preset or Start.of(options.get("backbone"), options.get("init")).preset
    recipe = prn_keras.load_config(preset, config, settings)
    print(tables.run_report(prn_keras.train(out=out, config=recipe, **options), out))


def evaluate(as_json: bool = False, **options: Any) -> None:
    figures = prn_keras.evaluate(**options)
    print(json.dumps(figures) if as_json else tables.figures_table(figures))


def embed(out: str, **options: Any) -> None:
    result = prn_keras.embed(out=out, **options)
    note(*result.notes())
    crops = f", {len(result.missing_faces)} of central crops" if result.missing_faces else ""
    print(f"{out}: {len(result.paths)} embeddings{crops}, {len(result.skipped)} skipped")


def verify(photos: list[str], as_json: bool = False, **options: Any) -> None:
    recognizer, about_threshold = _recognizer(**options)
    result = recognizer.verify(*photos)
    note(*result.notes, *about_threshold)
    fields = _fields(result, "distance", "threshold", "same")
    print(json.dumps(fields) if as_json else tables.verdict(result))


def identify(gallery: str, photos: list[str], as_json: bool = False, **options: Any) -> None:
    recognizer, about_threshold = _recognizer(**options)
    matches = recognizer.identify(known := recognizer.gallery(gallery), photos)
    skips = [f"{match.path}: {match.skipped}" for match in matches if match.skipped]
    if not (found := [match for match in matches if not match.skipped]):
        raise InputError(first_of(skips))
    note(*known.notes, *(f"Skipped {skip}" for skip in skips))
    note(*(text for match in found for text in match.notes), *about_threshold)
    rows = [_fields(match, "path", "person", "distance") for match in found]
    print(json.dumps(rows) if as_json else tables.matches_table(found))


def calibrate(model: str, people: str, far: float, as_json: bool = False, **options: Any) -> None:
    recognizer = prn_keras.Recognizer.load(model, **options)
    threshold = recognizer.calibrate(known := recognizer.gallery(people), far, save=True)
    note(*known.notes, tables.threshold_note(recognizer.threshold_from, far))
    fields = _fields(recognizer, "threshold", "threshold_far")
    print(json.dumps(fields) if as_json else f"{model}: the threshold is now {threshold:.3f}")


def explain(out: str, **options: Any) -> None:
    note(*prn_keras.explain(out=out, **options).notes)
    print(out)


def export(out: str, **options: Any) -> None:
    prn_keras.export_model(out=out, **options)
    print(out)


def report(runs: list[str], out: str) -> None:
    prn_keras.write_report(runs, out)
    print(out)


def pose(photos: list[str], as_json: bool = False) -> None:
    poses, skipped = photo_poses(photos)
    note(*(f"Skipped {path}: {reason}" for path, reason in skipped.items()))
    rows = [{"path": path, **angles._asdict()} for path, angles in poses.items()]
    print(json.dumps(rows) if as_json else tables.pose_table(poses))


def plot(figure: str, out: str, **options: Any) -> None:
    prn_keras.plot_gradient_scale(out, **options)
    print(out)


def _recognizer(threshold: float | None = None, **options: Any) -> tuple[Any, list[str]]:
    """And a note on its threshold, unless one is given."""
    recognizer = prn_keras.Recognizer.load(**options)
    if threshold is None:
        return recognizer, [
            tables.threshold_note(recognizer.threshold_from, recognizer.threshold_far)
        ]
    recognizer.threshold = threshold
    return recognizer, []


def _fields(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}
