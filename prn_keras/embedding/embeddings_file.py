"""An embeddings file: an `.npz` with `paths` (N strings) and `embeddings` (N×D numbers)."""

import json
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_tools.errors import InputError, check_version, first_of
from data_tools.sources.folder import without_roots
from data_tools.sources.people import who_is_who
from data_tools.writing import Output, written_aside
from prn_keras.embedding.stored_rows import StoredRows, reading
from prn_keras.scores.distances import row_lengths

EMBEDDINGS_VERSION = 3  # version 1 has no `about`, and version 2 no `skipped` and no videos
OPTIONAL_ARRAYS = ("about", "people", "digests", "boxes", "times", "agreements", "skipped")
Times = tuple[float, float]


class Maker(NamedTuple):
    """The model that made some embeddings. Its `fingerprint` is None if that is unknown."""

    fingerprint: str | None = None
    feature: str = "embedding"


def embeddings_output(file: str | PathLike[str], overwrite: bool = False) -> Output:
    return Output(file, "an embeddings file", (".npz",), overwrite)


def write_embeddings(
    output: Output,
    paths: Sequence[str],
    embeddings: np.ndarray,
    maker: Maker,
    columns: Mapping[str, Any],
    skipped: Sequence[str] = (),
) -> None:
    """`columns` are other arrays with a row for each path. The photos `skipped` gave no face."""
    about = json.dumps({"format_version": EMBEDDINGS_VERSION} | maker._asdict()).encode()
    names = without_roots([*paths, *skipped])
    if skipped:
        columns = {**columns, "skipped": np.array(names[len(paths) :], str)}
    with written_aside(output) as aside, aside.open("wb") as stream:
        np.savez(
            stream,
            paths=np.array(names[: len(paths)], str),
            embeddings=embeddings,
            about=np.array(about),
            **columns,
        )


def track_columns(times: Sequence[Times | None], agreements: Sequence[float]) -> dict[str, Any]:
    """What a file needs only if some of its rows are pooled from several frames."""
    columns: dict[str, Any] = {}
    if any(times):
        columns["times"] = [each or (np.nan, np.nan) for each in times]
    if any(agreement < 1 for agreement in agreements):
        columns["agreements"] = np.array(agreements, float)
    return columns


class EmbeddingsFile:
    """Each of its `rows` has `size` numbers. They are read when first used."""

    def __init__(self, file: Path, may_be_empty: bool = False) -> None:
        self.file = file
        self._arrays, self._stored_rows = _open(file)
        self.size = self._stored_rows.shape[1]
        self.maker = _maker(file, self._arrays.get("about"))
        paths = _texts(self._arrays.pop("paths"))
        self.paths = [path.replace("\\", "/") for path in paths]  # from Windows
        if not (paths or may_be_empty):
            raise InputError(f"{file}: 'paths' is empty")
        if len(set(self.paths)) < len(paths):
            repeated = [path for path, count in Counter(self.paths).items() if count > 1]
            raise InputError(f"{file}: a path is repeated: {first_of(repeated)}")

    @cached_property
    def rows(self) -> np.ndarray:
        return self._stored_rows.read()

    def map_rows(self) -> None:
        """Makes `rows` a view of the file. That is for short jobs: it must not be written over."""
        self.rows = self._stored_rows.mapped()

    def rows_at(self, numbers: np.ndarray) -> np.ndarray:
        """Only the rows with these ascending `numbers` are kept, but every one is checked."""
        kept = np.empty((len(numbers), self.size), np.float32)
        for place, block in self._stored_rows.blocks():
            check_rows(block, self.paths[place], self.file)
            inside = slice(*np.searchsorted(numbers, [place.start, place.stop]))
            kept[inside] = block[numbers[inside] - place.start]
        return kept

    @property
    def skipped(self) -> list[str]:
        return _texts(self._arrays.get("skipped", np.empty(0)).ravel())

    @property
    def boxes(self) -> np.ndarray | None:
        """Only a file of all the faces in each photo has them."""
        return self._numbers("boxes", 4)

    @property
    def times(self) -> np.ndarray | None:
        """Only a file with videos' tracks has them. A photo's are NaN."""
        return self._numbers("times", 2)

    def track_times(self) -> list[Times | None]:
        if self.times is None:
            return [None] * len(self.paths)
        return [(start, end) if start <= end else None for start, end in self.times.tolist()]

    def agreements(self) -> list[float]:
        """The length of each row's mean, before it was scaled. A photo's is 1."""
        if (agreements := self._numbers("agreements")) is None:
            return [1.0] * len(self.paths)
        check_agreements(agreements, self.file)
        return agreements.tolist()

    def is_track(self) -> np.ndarray:
        """Whether each row is pooled from a video's frames."""
        has_times = np.array([times is not None for times in self.track_times()], bool)
        return has_times | (np.array(self.agreements()) < 1)

    def column(self, name: str) -> list[str] | None:
        """An optional array of texts or whole numbers, with one for each path."""
        array = self._arrays.get(name, np.empty(0))
        is_there = array.shape == (len(self.paths),) and array.dtype.kind in "USiu"
        return _texts(array) if is_there else None

    def bystanders(self) -> list[int]:
        if self.boxes is not None:
            return bystanders_among(self.paths)
        if self.times is None:
            return []
        times = self.track_times()
        return [n for n in bystanders_among(self.paths) if times[n]]

    def people(self) -> list[str]:
        return who_is_who(self.paths, stated=self.column("people"), bystanders=self.bystanders())

    def _numbers(self, name: str, *row_shape: int) -> np.ndarray | None:
        array = self._arrays.get(name)
        if array is None or array.shape != (len(self.paths), *row_shape):
            return None
        return array if array.dtype.kind in "fiu" else None


def bystanders_among(paths: Sequence[str]) -> list[int]:
    """The numbers of the faces after the main one of a photo or video, which is `#1`."""
    numbers = (path.rpartition("#")[2] for path in paths)
    return [n for n, number in enumerate(numbers) if number.isdecimal() and number != "1"]


def check_rows(rows: np.ndarray, paths: Sequence[str], origin: object) -> None:
    """A row that cannot be scaled to unit length would turn the scores into NaN."""
    with np.errstate(all="ignore"):
        quick = np.einsum("nd,nd->n", rows, rows)
        suspect = np.flatnonzero(~(np.isfinite(quick) & (quick > 0)))
        lengths = row_lengths(rows[suspect].astype(np.float64))
    if len(unusable := suspect[~(np.isfinite(lengths) & (lengths > 0))]):
        offenders = first_of([paths[row] for row in unusable.tolist()])
        raise InputError(f"{origin}: the embedding is NaN, infinite or zero for {offenders}")


def check_agreements(agreements: np.ndarray, origin: object) -> None:
    if not np.all((agreements > 0) & (agreements <= 1)):
        raise InputError(f"{origin}: an agreement must be over 0 and at most 1")


def _open(file: Path) -> tuple[dict[str, np.ndarray], StoredRows]:
    """The small arrays, and the embeddings."""
    with reading(file):
        archive = zipfile.ZipFile(file)
        paths = _read_array(archive, "paths")
        found = {"paths": paths}
        for name in OPTIONAL_ARRAYS:
            with suppress(KeyError, ValueError):  # another system may have pickled its own
                found[name] = _read_array(archive, name)
    rows = StoredRows(file, archive)
    if paths.ndim != 1 or paths.dtype.kind not in "US":
        raise InputError(f"{file}: 'paths' must be a list of strings")
    if len(rows.shape) != 2 or rows.dtype.kind not in "fiu" or rows.shape[0] != len(paths):
        raise InputError(
            f"{file}: 'embeddings' must be {len(paths)}×D numbers, a row for each path, "
            f"not {rows.dtype} of shape {rows.shape}"
        )
    return found, rows


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as stream:
        return np.lib.format.read_array(stream, allow_pickle=False)


def _texts(array: np.ndarray) -> list[str]:
    if array.dtype.kind == "S":
        array = np.char.decode(array, "utf-8", "backslashreplace")
    return array.astype(str, copy=False).tolist()


def _maker(file: Path, about: np.ndarray | None) -> Maker:
    try:
        fields = json.loads(about.item()) if about is not None else {}
        version = fields["format_version"]
    except (ValueError, TypeError, KeyError):
        return Maker()
    check_version(file, version, EMBEDDINGS_VERSION)
    return Maker(**{name: fields[name] for name in Maker._fields if name in fields})
