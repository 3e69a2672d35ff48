"""`prepare`: bring a prepared set up to date with a folder of photos."""

import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Unpack

from data_tools.errors import InputError, first_of
from data_tools.faces.face import Face
from data_tools.faces.finder import NO_FACE, Finder, Skip
from data_tools.faces.options import FindingKeywords, FindingOptions
from data_tools.faces.photo import Photo
from data_tools.faces.preparation import Preparation
from data_tools.faces.workers import find_faces
from data_tools.prepared.changes import Changes, file_size
from data_tools.prepared.store import DATABASE, database_errors, stored_preparation
from data_tools.prepared.writer import SetWriter
from data_tools.progress import progress
from data_tools.sources.collection import Collection
from data_tools.sources.people import read_excluded
from data_tools.writing import check_output_folder, sole_writer, written_aside

SKIPPED_LIST = "skipped.txt"
SECONDS_BETWEEN_COMMITS = 1


@dataclass(frozen=True)
class Summary:
    """The whole set after `prepare`.

    `skipped` maps paths to reasons, and `new` counts the photos that this run looked at. `removed`,
    `moved` and `changed` count what `sync` did or would do, and `stale` those of them left undone.
    `undetected` faces came with a box or as a crop, and have a mean face's points. `excluded`
    counts the people left out. `notes` is what a user should be told of the input.
    """

    people: int
    faces: int
    skipped: dict[str, str]
    new: int
    stale: int
    undetected: int
    excluded: int
    removed: int = 0
    moved: int = 0
    changed: int = 0
    notes: list[str] = field(default_factory=list)


def prepare(
    source: str | PathLike[str],
    out: str | PathLike[str],
    *,
    align: str | None = None,
    landmarks: str | None = None,
    exclude: str | PathLike[str] | None = None,
    sync: bool = False,
    workers: int | None = None,
    **finding: Unpack[FindingKeywords],
) -> Summary:
    """Detect, landmark and align the photos of `source` into `out`, passing over those it has.

    Args:
        source: A folder per person, VGGFace2, or a RecordIO set.
        align: "paper" or "arcface". By default "arcface" for RecordIO, and otherwise "paper".
        landmarks: "fitted" or "mesh". By default "mesh" with YuNet, and otherwise "fitted".
        detector: "mtcnn", the default, or "yunet". For all three, an existing set keeps its own.
        mesh_model, detector_model: Files to use in place of their downloads.
        exclude: A file that lists people to leave out.
        sync: Drop the faces of removed photos, follow moved ones, and redo changed ones. Without
            it, no stored face is replaced or removed.
    """
    photos, out = Collection(Path(source)), Path(out)
    options, stored = FindingOptions(**finding), stored_preparation(out)
    preparation = Preparation.chosen(
        align or stored.get("align", photos.default_align),
        landmarks or stored.get("landmarks"),
        options.detector or stored.get("detector", "mtcnn"),
    )
    people = photos.people()
    excluded, unmatched = read_excluded(Path(exclude), people) if exclude else (set(), [])
    if excluded == people:
        raise InputError(f"{exclude}: lists everyone in {source}")
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}; it must be at least 1")
    check_output_folder(out, DATABASE, "prepared set")
    finder = Finder.of(preparation, options)
    if options.mesh_model and not finder.landmarker_file:
        raise InputError(f"{options.mesh_model}: --mesh-model goes with --landmarks mesh")

    with (
        sole_writer(out),
        database_errors(out / DATABASE),
        closing(sqlite3.connect(out / DATABASE)) as db,
    ):
        writer = SetWriter(db, out, preparation)
        writer.exclude(excluded, may_remove=sync)
        changes = Changes.find(photos, writer)
        if sync:
            changes.apply(photos, writer)
        redone = changes.changed if sync else set()

        def is_to_read(photo: Photo) -> bool:
            is_left_out = photo.person in writer.excluded or photo.name in changes.moved
            return photo.name in redone or not (is_left_out or writer.known(photo.name))

        new, finder = changes.unread + len(redone), replace(finder, preparation=writer.preparation)
        found = find_faces(filter(is_to_read, photos), finder, workers)
        turned = _store(progress(found, new, "Preparing", "photo"), writer) if new else []
        writer.commit(finished=True)
        (stored_people, faces, undetected), skipped = writer.counts(), writer.skipped()
        with written_aside(out / SKIPPED_LIST) as aside:
            aside.write_text("".join(f"{p}: {why}\n" for p, why in skipped.items()), "utf-8")
    if not faces:
        raise InputError(f"{source}: no photo gave a face; {out / SKIPPED_LIST} has the reasons")

    notes = list(photos.notes)
    if turned:
        notes.append(f"A photo was turned, and its face is set upright: {first_of(turned)}")
    if unmatched:
        shown = "; ".join(unmatched[:10])
        notes.append(f"{exclude}: matched nobody ({len(unmatched)} in all): {shown}")
    synced = len(changes.removed), len(changes.moved), len(changes.changed)
    stale = 0 if sync else sum(synced)
    return Summary(
        stored_people, faces, skipped, new, stale, undetected, len(writer.excluded), *synced, notes
    )


def _store(found: Iterable[tuple[Photo, Face | Skip]], writer: SetWriter) -> list[str]:
    """Returns the photos that had to be turned."""
    writer.commit(finished=False)
    last_commit, turned = time.monotonic(), []
    for photo, result in found:
        if isinstance(result, Face):
            writer.add_face(photo.name, photo.person, file_size(photo), result)
            turned += [photo.name] * bool(result.turn)
        else:
            # An unreadable file costs little to try again, and may since have been mended.
            size = file_size(photo) if result.reason == NO_FACE else None
            writer.add_skipped(photo.name, size, result.reason)
        writer.remember(photo.name, photo.stamp(), photo.digest())
        if time.monotonic() - last_commit > SECONDS_BETWEEN_COMMITS:
            writer.commit(finished=False)
            last_commit = time.monotonic()
    return turned
