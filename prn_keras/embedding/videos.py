"""From videos to embeddings: one for each track."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from data_tools.faces.finder import NO_FACE
from data_tools.faces.frames import FrameFinder
from data_tools.photos.decoding import UnreadablePhoto
from data_tools.photos.photo import Photo
from data_tools.progress import progress
from data_tools.sources.video import FRAMES_PER_SECOND, Frame, Video, is_video
from prn_keras.embedding.embedder import Embedder
from prn_keras.embedding.embeddings_file import check_rows
from prn_keras.embedding.results import Embedded
from prn_keras.embedding.tracks import Sighting, Tracker
from prn_keras.scores.calibration import Calibration
from prn_keras.scores.templates import Template

QUICK_FRAMES, QUICK_VIDEOS = 32, 10  # so few add no lines of progress to a log


@dataclass(frozen=True)
class Tracked:
    """A video's tracks, the main one first, and that one's share of all the face in view."""

    templates: list[Template]
    main_share: float
    notes: list[str]


def track_faces(given: Photo, embedder: Embedder, calibration: Calibration | None) -> Tracked:
    """Raises `UnreadablePhoto` if the video gives no face."""
    finder, tracker = FrameFinder(embedder.finder), Tracker(calibration)
    with Video(given.file) as video:
        for frame in _with_progress(video, given.name):
            found = finder.faces(frame.pixels)
            rows = embedder.embed_faces([face for face, _ in found])
            check_rows(rows, [given.name] * len(rows), "the model")
            sightings = [
                Sighting(face, row, is_sure)
                for (face, is_sure), row in zip(found, rows, strict=True)
            ]
            tracker.add_frame(frame.time, sightings)
    tracks, left_out = tracker.finish(video.seconds)
    cut = f"cut or damaged after {video.seconds:.1f} of its {video.stated_seconds:.1f} s"
    if not tracks:
        raise UnreadablePhoto(given.file, f"{NO_FACE}, and {cut}" if video.ended_early else NO_FACE)

    notes = []
    if video.ended_early:
        notes.append(f"{given.name}: is {cut}")
    if finder.turn:
        notes.append(f"{given.name}: was turned by {finder.turn}°; its faces are set upright")
    if left_out:
        notes.append(f"{given.name}: left out {left_out:,} brief, poor or doubtful tracks")
    if len(tracks) > 1 and not calibration:
        notes.append(f"{given.name}: one person may have several tracks; see `prn calibrate`")
    main_share = tracks[0].prominence / sum(track.prominence for track in tracks)
    return Tracked([track.template() for track in tracks], main_share, notes)


def each_tracked(
    videos: Sequence[Photo],
    embedder: Embedder,
    calibration: Calibration | None,
    skipped: dict[str, str],
) -> Iterator[tuple[Photo, Tracked]]:
    """The reasons of the videos that give no face go into `skipped`."""
    is_quick = len(videos) <= QUICK_VIDEOS
    for video in videos if is_quick else progress(videos, len(videos), "Embedding", "video"):
        try:
            tracked = track_faces(video, embedder, calibration)
        except UnreadablePhoto as error:
            skipped[video.name] = error.reason
        else:
            yield video, tracked


def embed_media(
    listed: Sequence[Photo],
    embedder: Embedder,
    calibration: Calibration | None,
    *,
    all_faces: bool = False,
    all_tracks: bool = True,
    **search: Any,
) -> Embedded:
    """The photos' rows, and then the videos' tracks as `video#1`, `video#2` and so on."""
    photos = [each for each in listed if not is_video(each)]
    result = embedder.every_face(photos) if all_faces else embedder.main_faces(photos, **search)
    rows, videos = [], list(filter(is_video, listed))
    for video, tracked in each_tracked(videos, embedder, calibration, result.skipped):
        result.video_notes += tracked.notes
        if not all_tracks:
            result.video_notes += main_track_note(video.name, tracked)
        for number, track in enumerate(tracked.templates[: None if all_tracks else 1], 1):
            assert track.face and track.times  # noqa: PT018
            path = f"{video.name}#{number}"
            rows.append(track.row)
            result.paths.append(path)
            result.boxes.append(track.face.box)
            result.times[path], result.agreements[path] = track.times, track.agreement
    if rows:
        result.embeddings = np.vstack([result.embeddings, *rows])
    return result


def main_track_note(name: str, tracked: Tracked) -> list[str]:
    """For where only the main track is used. Empty if there is no other."""
    main, *others = tracked.templates
    if not others:
        return []
    assert main.times
    start, end = main.times
    return [f"{name}: {len(others) + 1} tracks; took the main one, from {start:.1f} to {end:.1f} s"]


def _with_progress(video: Video, name: str) -> Iterator[Frame]:
    """The bar begins with the first frame, so that a file with none gives its one line alone."""
    frames = video.frames()
    yield next(frames)
    total = math.ceil(video.stated_seconds * FRAMES_PER_SECOND - 0.1)
    if 0 < total <= QUICK_FRAMES and not sys.stderr.isatty():
        yield from frames
        return
    bar = progress(frames, total, name, "frame", done=1)
    bar.leave = False
    yield from bar
