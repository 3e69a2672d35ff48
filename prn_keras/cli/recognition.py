"""Commands that point a model at photos."""

import json
from typing import Any

import prn_keras
from data_tools.errors import InputError, first_of
from data_tools.progress import note
from prn_keras.cli.results import fields_of
from prn_keras.reporting import tables


def embed(out: str, **options: Any) -> None:
    result = prn_keras.embed(out=out, **options)
    note(*result.notes())
    crops = f", {len(result.missing_faces)} of central crops" if result.missing_faces else ""
    print(f"{out}: {len(result.paths)} embeddings{crops}, {len(result.skipped)} skipped")


def verify(photos: list[str], as_json: bool = False, **options: Any) -> None:
    recognizer, about_threshold = _recognizer(**options)
    result = recognizer.verify(*photos)
    note(*result.notes, *about_threshold)
    fields = fields_of(result, "distance", "threshold", "same")
    print(json.dumps(fields) if as_json else tables.verdict(result))


def identify(
    gallery: str, photos: list[str], top: int | None = None, as_json: bool = False, **options: Any
) -> None:
    recognizer, about_threshold = _recognizer(**options)
    known = recognizer.gallery(gallery)
    matches = recognizer.identify(known, photos, top=1 if top is None else top)
    skips = [f"{match.path}: {match.skipped}" for match in matches if match.skipped]
    if not (found := [match for match in matches if not match.skipped]):
        raise InputError(first_of(skips))
    note(*known.notes, *(f"Skipped {skip}" for skip in skips))
    note(*dict.fromkeys(text for match in found for text in match.notes), *about_threshold)
    rows = [fields_of(match, "path", "person", "distance") for match in found]
    for row, match in zip(rows, found if top else [], strict=False):
        row["candidates"] = [candidate._asdict() for candidate in match.candidates]
    print(json.dumps(rows) if as_json else tables.matches_table(found, bool(top)))


def calibrate(model: str, people: str, far: float, as_json: bool = False, **options: Any) -> None:
    recognizer = prn_keras.Recognizer.load(model, **options)
    threshold = recognizer.calibrate(known := recognizer.gallery(people), far, save=True)
    note(*known.notes, tables.threshold_note(recognizer.threshold_from, far))
    fields = fields_of(recognizer, "threshold", "threshold_far")
    print(json.dumps(fields) if as_json else f"{model}: the threshold is now {threshold:.3f}")


def explain(out: str, **options: Any) -> None:
    note(*prn_keras.explain(out=out, **options).notes)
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
