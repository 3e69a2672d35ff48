"""`prepare`: bring a prepared set up to date with a folder of photos."""

import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from data_tools.errors import InputError
from data_tools.faces.face import Face
from data_tools.faces.finder import NO_FACE, Finder
from data_tools.faces.photo import Photo
from data_tools.faces.preparation import Preparation
from data_tools.faces.workers import find_faces
from data_tools.prepared.store import DATABASE, SetWriter, database_errors
from data_tools.progress import progress
from data_tools.sources.collection import Collection, read_excluded
from data_tools.writing import check_output_folder, sole_writer

SKIPPED_LIST = "skipped.txt"
SECONDS_BETWEEN_COMMITS = 1


@dataclass(frozen=True)
class Summary:
    """The whole set after `prepare`.

    `skipped` maps paths to reasons. `new` counts the photos that this run looked at, and `stale`
    the stored faces whose photo has since changed or gone. `undetected` faces came with a box or as
    a crop, and have a mean face's points. `excluded` counts the people left out.
    """

    people: int
    faces: int
    skipped: dict[str, str]
    new: int
    stale: int
    undetected: int
    excluded: int


def prepare(
    source: str | PathLike[str],
    out: str | PathLike[str],
    *,
    align: str | None = None,
    landmarks: str = "fitted",
    mesh_model: str | PathLike[str] | None = None,
    exclude: str | PathLike[str] | None = None,
    workers: int | None = None,
) -> Summary:
    """Detect, landmark and align the photos of `source` into `out`.

    `source` is a folder per person, VGGFace2, or a RecordIO set. `align` is "arcface" for RecordIO
    by default, and otherwise "paper". `exclude` is a file that lists people to leave out.
    Photos that `out` already has are passed over, and no stored face is replaced or removed.
    """
    photos, out = Collection(Path(source)), Path(out)
    preparation = Preparation(align or photos.default_align, landmarks)
    if not (people := {photo.person for photo in photos} - {""}):
        raise InputError(
            f"{source}: no photos in a folder per person, as in {source}/name/1.jpg, "
            "and no train.rec"
        )
    excluded = read_excluded(Path(exclude), people) if exclude else set()
    if excluded == people:
        raise InputError(f"{exclude}: lists everyone in {source}")
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}; it must be at least 1")
    check_output_folder(out, DATABASE, "prepared set")
    finder = Finder.of(preparation, mesh_model)
    if mesh_model and not finder.landmarker_file:
        raise InputError(f"{mesh_model}: --mesh-model goes with --landmarks mesh")

    with (
        sole_writer(out),
        database_errors(out / DATABASE),
        closing(sqlite3.connect(out / DATABASE)) as db,
    ):
        writer = SetWriter(db, out, preparation)
        writer.exclude(excluded)
        stored = writer.people_and_faces()[1]
        new, unchanged = _take_stock(photos, writer)
        if new:
            _add_new_photos(
                photos, writer, replace(finder, preparation=writer.preparation), new, workers
            )
        writer.commit(finished=True)
        counts = new, stored - unchanged, writer.undetected(), len(writer.excluded)
        summary = Summary(*writer.people_and_faces(), writer.skipped(), *counts)
        lines = (f"{path}: {reason}\n" for path, reason in summary.skipped.items())
        (out / SKIPPED_LIST).write_text("".join(lines), encoding="utf-8")
    if not summary.faces:
        raise InputError(f"{source}: no photo gave a face; {out / SKIPPED_LIST} has the reasons")
    return summary


def _take_stock(source: Collection, writer: SetWriter) -> tuple[int, int]:
    """Count the new photos and the stored, unchanged ones; bring the skipped list up to date."""
    new = unchanged = 0
    gone = set(writer.skipped())
    for photo in source:
        gone.discard(photo.name)
        if not photo.person:
            writer.add_skipped(photo.name, None, "not in a person's folder")
        new += _is_new(photo, writer)
        unchanged += writer.face_file_size(photo.name) == _file_size(photo)
    writer.forget_skipped(gone)
    return new, unchanged


def _add_new_photos(
    source: Collection, writer: SetWriter, finder: Finder, total: int, workers: int | None
) -> None:
    photos = (photo for photo in source if _is_new(photo, writer))
    found = find_faces(photos, finder, workers)
    writer.commit(finished=False)
    last_commit = time.monotonic()
    for photo, result in progress(found, total, "Preparing", "photo"):
        if isinstance(result, Face):
            writer.add_face(photo.name, photo.person, _file_size(photo), result)
        else:
            # An unreadable file costs little to try again, and may since have been mended.
            size = _file_size(photo) if result.reason == NO_FACE else None
            writer.add_skipped(photo.name, size, result.reason)
        if time.monotonic() - last_commit > SECONDS_BETWEEN_COMMITS:
            writer.commit(finished=False)
            last_commit = time.monotonic()


def _is_new(photo: Photo, writer: SetWriter) -> bool:
    return (
        bool(photo.person)
        and photo.person not in writer.excluded
        and writer.face_file_size(photo.name) is None
        and not writer.was_skipped(photo.name, _file_size(photo))
    )


def _file_size(photo: Photo) -> int:
    try:
        return photo.file.stat().st_size
    except OSError:  # a broken link, which reading will report
        return 0
