"""An embeddings file: an `.npz` with `paths` (N strings) and `embeddings` (N×D numbers)."""

import json
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from data_tools.errors import InputError, check_version, first_of
from data_tools.progress import note
from data_tools.sources.folder import plain_name, without_ending
from data_tools.writing import written_aside
from prn_keras.inference.distances import row_lengths

EMBEDDINGS_VERSION = 2  # version 1 has no `about`


class Maker(NamedTuple):
    """The model that made some embeddings. Its `fingerprint` is None if that is unknown."""

    fingerprint: str | None = None
    feature: str = "embedding"
    trained_on: list[str] | None = None

    def check_same(self, other: Self, where: object) -> None:
        if other.fingerprint and not self.fingerprint:
            note(
                f"{where}: may be another model's, as this one has no fingerprint; export it again"
            )
        if self.fingerprint and other.fingerprint and self[:2] != other[:2]:
            made = (
                f"model {other.fingerprint}"
                if self[0] != other[0]
                else f"--feature {other.feature}"
            )
            raise InputError(
                f"{where}: was embedded by another model ({made}); embed it with this one"
            )


def write_embeddings(
    file: Path, paths: Sequence[str], embeddings: np.ndarray, maker: Maker, **more: Any
) -> None:
    """`more` is other arrays with a row for each path."""
    about = json.dumps({"format_version": EMBEDDINGS_VERSION} | maker._asdict()).encode()
    with written_aside(file) as aside, aside.open("wb") as stream:
        np.savez(
            stream, paths=np.array(paths, str), embeddings=embeddings, about=np.array(about), **more
        )


class EmbeddingsFile:
    def __init__(self, file: Path, may_be_empty: bool = False) -> None:
        self.file, self._arrays = file, _read_arrays(file)
        self.rows, self.maker = (
            self._arrays.pop("embeddings"),
            _maker(file, self._arrays.get("about")),
        )
        paths = _texts(self._arrays.pop("paths"))
        self.paths = [path.replace("\\", "/") for path in paths]  # from Windows
        if not (paths or may_be_empty):
            raise InputError(f"{file}: 'paths' is empty")
        if len(set(self.paths)) < len(paths):
            repeated = [path for path, count in Counter(self.paths).items() if count > 1]
            raise InputError(f"{file}: a path is repeated: {first_of(repeated)}")
        self._by_ending: dict[tuple, dict[str, list[int]]] = {}

    def column(self, name: str) -> list[str] | None:
        """An optional array of texts, with one for each path."""
        array = self._arrays.get(name, np.empty(0))
        is_there = array.shape == (len(self.paths),) and array.dtype.kind in "US"
        return _texts(array) if is_there else None

    def take(self, wanted: Sequence[str]) -> tuple[np.ndarray, list[int]]:
        """The rows for the faces `wanted`, in that order, and their numbers."""
        faces_in = Counter(name.rpartition("#")[0] for name in wanted if "#" in name)
        found = []
        for name in wanted:
            matches = self._matches(name)
            if not matches and faces_in[photo := name.rpartition("#")[0]] == 1:
                matches = self._matches(photo)  # a photo's only face needs no #subject
            found.append(matches)
        if missing := [name for name, matches in zip(wanted, found, strict=True) if not matches]:
            raise InputError(
                f"{self.file}: no embedding for {first_of(missing)}; "
                f"its paths look like {self.paths[0]}"
            )
        if unclear := [" and ".join(self.paths[n] for n in m[:2]) for m in found if len(m) > 1]:
            raise InputError(f"{self.file}: two paths name one face: {first_of(unclear)}")
        order = [row for (row,) in found]
        rows = self.rows if order == list(range(len(self.rows))) else self.rows[order]
        check_rows(rows, wanted, self.file)
        return rows, order

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {path: row for row, path in enumerate(self.paths)}

    def _matches(self, name: str) -> Sequence[int]:
        """The path itself; or else with more folders in front, spelt or ending otherwise."""
        if (row := self._row_of.get(name)) is not None:
            return (row,)
        parts = (name := name.replace("\\", "/")).count("/") + 1
        for key in (plain_name, _stem):
            if (parts, key) not in self._by_ending:
                endings = self._by_ending[parts, key] = defaultdict(list)
                for row, path in enumerate(self.paths):
                    endings[key("/".join(path.split("/")[-parts:]))].append(row)
            if rows := self._by_ending[parts, key].get(key(name)):
                return rows
        return ()


def _stem(name: str) -> str:
    return without_ending(plain_name(name))


def check_rows(rows: np.ndarray, paths: Sequence[str], origin: object) -> None:
    """A row that cannot be scaled to unit length would turn the scores into NaN."""
    with np.errstate(all="ignore"):
        quick = np.einsum("nd,nd->n", rows, rows)
        suspect = np.flatnonzero(~(np.isfinite(quick) & (quick > 0)))
        lengths = row_lengths(rows[suspect].astype(np.float64))
    if len(unusable := suspect[~(np.isfinite(lengths) & (lengths > 0))]):
        offenders = first_of([paths[row] for row in unusable.tolist()])
        raise InputError(f"{origin}: the embedding is NaN, infinite or zero for {offenders}")


def _read_arrays(file: Path) -> dict[str, np.ndarray]:
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            found = {name: arrays[name] for name in ("paths", "embeddings")}
            if "about" in arrays:  # else it is another system's, whose arrays could mean anything
                found |= {n: arrays[n] for n in ("about", "people", "digests") if n in arrays}
        paths, embeddings = found["paths"], found["embeddings"]
    except KeyError as error:
        raise InputError(f"{file}: needs two arrays, 'paths' and 'embeddings'") from error
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{file}: not a whole .npz file") from error
    except ValueError as error:
        raise InputError(
            f"{file}: holds something other than plain arrays; save paths as np.array(paths, str)"
        ) from error
    if paths.ndim != 1 or paths.dtype.kind not in "US":
        raise InputError(f"{file}: 'paths' must be a list of strings")
    if embeddings.ndim != 2 or embeddings.dtype.kind not in "fiu" or len(embeddings) != len(paths):
        raise InputError(
            f"{file}: 'embeddings' must be {len(paths)}×D numbers, a row for each path, "
            f"not {embeddings.dtype} of shape {embeddings.shape}"
        )
    return found


def _texts(array: np.ndarray) -> list[str]:
    is_bytes = array.dtype.kind == "S"
    return (np.char.decode(array, "utf-8", "backslashreplace") if is_bytes else array).tolist()


def _maker(file: Path, about: np.ndarray | None) -> Maker:
    try:
        fields = json.loads(about.item()) if about is not None else {}
        version = fields["format_version"]
    except (ValueError, TypeError, KeyError):
        return Maker()
    check_version(file, version, EMBEDDINGS_VERSION)
    return Maker(**{name: fields[name] for name in Maker._fields if name in fields})
