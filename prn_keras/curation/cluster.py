"""`cluster`: unlabelled photos, sorted by person."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.faces.face import Face
from data_tools.faces.options import FindingKeywords, FindingOptions
from data_tools.photos.photo import Photo
from data_tools.prepared.reading import stored_photos
from data_tools.prepared.store import is_prepared
from data_tools.progress import note
from data_tools.sources.given import PhotoLike, is_one_photo, list_with_people
from data_tools.writing import Output
from prn_keras.curation.grouping import default_threshold, judge_quality
from prn_keras.curation.groups_page import GROUPS_ENDINGS, write_groups
from prn_keras.curation.linkage import link, link_seconds
from prn_keras.embedding.embedder import Embedder
from prn_keras.embedding.embeddings_file import EmbeddingsFile, check_rows
from prn_keras.embedding.networks import open_model
from prn_keras.recognition.enrolling import open_embedded_by
from prn_keras.scores.all_pairs import check_duration
from prn_keras.scores.calibration import Calibration
from prn_keras.scores.distances import row_lengths
from prn_keras.scores.poor_photos import PoorPhotos, is_blurred
from prn_keras.scores.spread import Spread

MOST_BLURRED = 200  # faces that show where poor photos drift, for a model that has not measured it


@dataclass
class _Faces:
    paths: list[str]
    rows: np.ndarray
    skipped: dict[str, str]
    photos: list[Photo] = field(default_factory=list)
    blurred: list[Face] = field(default_factory=list)


def cluster(
    model: str | PathLike[str],
    photos: PhotoLike | Iterable[PhotoLike],
    out: str | PathLike[str] | None = None,
    *,
    threshold: float | None = None,
    trust_embeddings: bool = False,
    overwrite: bool = False,
    **finding: Unpack[FindingKeywords],
) -> dict[str, Any]:
    """Group photos by the person of their main face. Folders play no part, and nothing is moved.

    Args:
        photos: Photos and folders of photos, or one prepared set or embeddings file.
        out: A table (.csv) or a page of faces (.html) to write.
        threshold: The largest mean distance at which two groups are joined. By default it follows
            from the model's calibration and the number of people.
        trust_embeddings: Take an embeddings file with no fingerprint as this model's.
        overwrite: Replace `out` even if prn-keras did not write it.
        finding: As for `Recognizer.load`.

    Returns what `prn cluster --json` prints.
    """
    output = None if out is None else Output(out, "the groups", GROUPS_ENDINGS, overwrite)
    if threshold is not None and not 0 <= threshold <= 4:
        raise InputError(f"the threshold is {threshold}; a distance is from 0 to 4")
    opened = open_model(Path(model))
    calibration = Calibration.from_fields(opened.description)
    if threshold is None and calibration is None:
        raise InputError(f"{model}: has no threshold; see `prn calibrate`, or give --threshold")
    embedder = Embedder.of(opened, options=FindingOptions(**finding))
    poor = calibration.poor if calibration else None
    is_one = is_one_photo(photos) or isinstance(photos, str | PathLike)
    sources = [photos] if is_one else list(cast(Iterable, photos))
    if (whole := _set_or_file(sources)) and whole.is_file():
        stored = open_embedded_by(embedder, whole, trust_embeddings)
        _check_size(len(stored.paths), embedder.size, threshold)
        faces = _read(stored)
    else:
        listed = stored_photos(whole) if whole else list_with_people(sources)[0]
        _check_size(len(listed), embedder.size, threshold)
        faces = _embed(listed, embedder, keep_blurred=poor is None)

    rows = (faces.rows / row_lengths(faces.rows)[:, None]).astype(np.float32, copy=False)
    spread = calibration.spread if calibration else Spread.from_threshold(threshold or 0, 0.001)
    poor = poor or PoorPhotos.like(embedder.embed_faces, faces.blurred, spread)
    is_too_poor, doubts = judge_quality(poor, rows)
    (judged,) = np.nonzero(~is_too_poor)
    rows, doubts = rows[judged], doubts[judged]
    if threshold is None:
        threshold = default_threshold(spread, rows, doubts)
    groups = [
        [faces.paths[n] for n in judged[group]]
        for group in link(rows, threshold, doubts)
        if len(group) > 1
    ]
    grouped = {path for group in groups for path in group}
    found = {
        "groups": groups,
        "alone": [path for path in faces.paths if path not in grouped],
        "too_poor": [faces.paths[n] for n in np.flatnonzero(is_too_poor)],
        "skipped": faces.skipped,
        "threshold": threshold,
    }
    if output:
        write_groups(found, output, faces.photos, embedder.finder)
    return found


def _set_or_file(sources: Sequence[Any]) -> Path | None:
    """The prepared set or embeddings file, if that is what was given."""
    for path in (Path(each) for each in sources if isinstance(each, str | PathLike)):
        if is_prepared(path) or (path.suffix.lower() == ".npz" and path.is_file()):
            if len(sources) > 1:
                raise InputError(f"{path}: a prepared set or an embeddings file is given alone")
            return path
    return None


def _check_size(faces: int, size: int, threshold: float | None) -> None:
    groupings = 2 if threshold is None else 1  # the default takes a grouping of its own
    check_duration(
        groupings * link_seconds(faces, size),
        f"grouping {faces:,} faces",
        "group them in parts, or group a sample and `prn identify` the rest among its groups",
    )


def _read(stored: EmbeddingsFile) -> _Faces:
    check_rows(stored.rows, stored.paths, stored.file)
    rows = stored.rows.astype(np.promote_types(stored.rows.dtype, np.float32), copy=False)
    return _Faces(stored.paths, rows, dict.fromkeys(stored.skipped, "gave no face"))


def _embed(photos: list[Photo], embedder: Embedder, keep_blurred: bool) -> _Faces:
    if repeated := [name for name, count in Counter(p.name for p in photos).items() if count > 1]:
        raise InputError(f"two photos would be named {first_of(repeated)}; give each once")
    blurred: list[Face] = []

    def visit(face: Face) -> None:
        if keep_blurred and len(blurred) < MOST_BLURRED and is_blurred(face.image):
            blurred.append(face)

    found = embedder.main_faces(photos, visit=visit)
    if not found.paths:
        reasons = [f"{path}: {reason}" for path, reason in found.skipped.items()]
        raise InputError(f"nothing to group: {first_of(reasons or ['no photo was given'])}")
    note(*found.notes())
    return _Faces(found.paths, found.embeddings, found.skipped, photos, blurred)
