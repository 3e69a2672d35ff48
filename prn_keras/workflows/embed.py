"""`embed`: the embeddings of many photos, with a list of those that gave none."""

from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Unpack, cast

from data_tools.errors import InputError, first_of
from data_tools.faces.options import FindingKeywords, FindingOptions
from data_tools.photos.photo import Photo
from data_tools.prepared.reading import stored_photos
from data_tools.prepared.store import is_prepared
from data_tools.sources.given import is_one_photo, list_with_people
from data_tools.sources.people import who_is_who
from data_tools.sources.video import is_video
from prn_keras.embedding.embedder import Embedder
from prn_keras.embedding.embeddings_file import (
    embeddings_output,
    track_columns,
    write_embeddings,
)
from prn_keras.embedding.networks import open_model
from prn_keras.embedding.results import Embedded
from prn_keras.embedding.videos import embed_media
from prn_keras.scores.calibration import Calibration


def embed(
    model: str | PathLike[str],
    photos: str | PathLike[str] | Iterable[str | PathLike[str]],
    out: str | PathLike[str] | None = None,
    *,
    feature: str = "embedding",
    central_crop: float | None = None,
    all_faces: bool = False,
    overwrite: bool = False,
    **finding: Unpack[FindingKeywords],
) -> Embedded:
    """Embed photos, videos, folders of them or a prepared set, with a run or an export.

    A video gives a row for each track, as `video#1`, `video#2` and so on.

    Args:
        out: The embeddings file (.npz) to write. An old one is replaced only once all went well.
        feature: "relational" gives the PRN's output alone, for models B and C.
        central_crop: Where no face is found, embed a central crop of this share of the photo's
            shorter side. By default such a photo is skipped.
        all_faces: Embed every face, as `photo#1`, `photo#2` and so on. The file gains `boxes`.
        overwrite: Replace `out` even if prn-keras did not write it.
        finding: As for `Recognizer.load`.
    """
    output = None if out is None else embeddings_output(out, overwrite)
    if central_crop is not None and (all_faces or not 0 < central_crop <= 1):
        raise InputError(
            f"the central crop is {central_crop}; it must be over 0 and at most 1, "
            "and is not for all faces"
        )
    is_one = is_one_photo(photos) or isinstance(photos, str | PathLike)
    listed, people = _listed([photos] if is_one else list(cast(Iterable, photos)), all_faces)
    if repeated := [name for name, count in Counter(p.name for p in listed).items() if count > 1]:
        raise InputError(f"two photos would be named {first_of(repeated)}; give each once")
    opened = open_model(Path(model), feature)
    embedder = Embedder.of(opened, feature, options=FindingOptions(**finding))
    # A calibration is of the whole embedding's distances.
    calibration = Calibration.from_fields(opened.description) if feature == "embedding" else None
    result = embed_media(
        listed, embedder, calibration, all_faces=all_faces, central_crop=central_crop
    )
    if not result.paths:
        reasons = [f"{path}: {reason}" for path, reason in result.skipped.items()]
        raise InputError(f"nothing to embed: {first_of(reasons)}")
    if output:
        columns = _columns(result, listed, people, all_faces)
        skipped = list(result.skipped)
        write_embeddings(output, result.paths, result.embeddings, embedder.maker, columns, skipped)
    return result


def _columns(
    result: Embedded, listed: list[Photo], people: list[str], all_faces: bool
) -> dict[str, Any]:
    """The file's other arrays. `people` are those of the photos and videos `listed`."""
    number_of = {each.name: n for n, each in enumerate(listed)}
    sources, bystanders = [], []
    for row, path in enumerate(result.paths):
        is_numbered = all_faces or path in result.times
        name, _, number = path.rpartition("#") if is_numbered else (path, "", "1")
        sources.append(number_of[name])
        if number != "1":
            bystanders.append(row)
    stated = [people[n] for n in sources]
    columns: dict[str, Any] = {
        "people": who_is_who(result.paths, stated=stated, bystanders=bystanders),
        # A digest tells whether a photo was trained on, and no video was.
        "digests": [b"" if is_video(listed[n]) else listed[n].digest().encode() for n in sources],
    }
    if all_faces:
        columns["boxes"] = result.boxes
    times = [result.times.get(path) for path in result.paths]
    agreements = [result.agreements.get(path, 1.0) for path in result.paths]
    return columns | track_columns(times, agreements)


def _listed(sources: list[Any], all_faces: bool) -> tuple[list[Photo], list[str]]:
    """The photos, and the person of each."""
    is_one_path = len(sources) == 1 and isinstance(sources[0], str | PathLike)
    if not (is_one_path and is_prepared(Path(sources[0]))):
        return list_with_people(sources, videos=True)
    if all_faces:
        raise InputError(f"{sources[0]}: a prepared set has only each photo's main face")
    photos = stored_photos(Path(sources[0]))
    return photos, [photo.person for photo in photos]
