"""`embed`: the embeddings of many photos, with a list of those that gave none."""

from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack, cast

from data_tools.errors import InputError, first_of
from data_tools.faces.options import FindingKeywords, FindingOptions
from data_tools.faces.photo import Photo
from data_tools.prepared.reading import stored_photos
from data_tools.prepared.store import is_prepared
from data_tools.sources.folder import printable
from data_tools.sources.given import is_one_photo, list_given
from data_tools.sources.people import people_of
from data_tools.writing import check_output_file
from prn_keras.inference.embedder import Embedder
from prn_keras.inference.embeddings_file import write_embeddings
from prn_keras.inference.results import Embedded


def embed(
    model: str | PathLike[str],
    photos: str | PathLike[str] | Iterable[str | PathLike[str]],
    out: str | PathLike[str] | None = None,
    *,
    feature: str = "embedding",
    central_crop: float | None = None,
    all_faces: bool = False,
    **finding: Unpack[FindingKeywords],
) -> Embedded:
    """Embed photos, folders of photos or a prepared set, with a run or an export.

    Args:
        out: The embeddings file (.npz) to write. An old one is replaced only once all went well.
        feature: "relational" gives the PRN's output alone, for models B and C.
        central_crop: Where no face is found, embed a central crop of this share of the photo's
            shorter side. By default such a photo is skipped.
        all_faces: Embed every face, as `photo#1`, `photo#2` and so on. The file gains `boxes`.
        finding: As for `Recognizer.load`.
    """
    if out is not None:
        check_output_file(Path(out), "the output", ".npz")
    if central_crop is not None and (all_faces or not 0 < central_crop <= 1):
        raise InputError(
            f"the central crop is {central_crop}; it must be over 0 and at most 1, "
            "and is not for all faces"
        )
    is_one = is_one_photo(photos) or isinstance(photos, str | PathLike)
    listed = _listed([photos] if is_one else list(cast(Iterable, photos)), all_faces)
    if repeated := [name for name, count in Counter(p.name for p in listed).items() if count > 1]:
        raise InputError(f"two photos would be named {first_of(repeated)}; give each once")
    embedder = Embedder.load(Path(model), feature, options=FindingOptions(**finding))
    if all_faces:
        result = embedder.every_face(listed)
    else:
        result = embedder.main_faces(listed, central_crop=central_crop)
    if not result.paths:
        reasons = [f"{path}: {reason}" for path, reason in result.skipped.items()]
        raise InputError(f"nothing to embed: {first_of(reasons)}")
    if out is not None:
        names = [path.rpartition("#")[0] if all_faces else path for path in result.paths]
        photo_of, person_of = {photo.name: photo for photo in listed}, _people(listed)
        more = {
            "people": [person_of[name] for name in names],
            "digests": [photo_of[name].digest().encode() for name in names],
        }
        boxes = {"boxes": result.boxes} if all_faces else {}
        write_embeddings(
            Path(out), result.paths, result.embeddings, embedder.maker, **more, **boxes
        )
    return result


def _listed(sources: list[Any], all_faces: bool) -> list[Photo]:
    if (
        len(sources) != 1
        or not isinstance(sources[0], str | PathLike)
        or not is_prepared(Path(sources[0]))
    ):
        return list_given(sources)
    if all_faces:
        raise InputError(f"{sources[0]}: a prepared set has only each photo's main face")
    return stored_photos(Path(sources[0]))


def _people(photos: Sequence[Photo]) -> dict[str, str]:
    """By name. A photo given singly has other folders before its person's."""
    single = [photo.name for photo in photos if photo.name == printable(photo.file.as_posix())]
    return {p.name: p.person for p in photos} | dict(zip(single, people_of(single), strict=True))
