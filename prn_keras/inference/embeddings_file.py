"""An embeddings file: an `.npz` with `paths` (N strings) and `embeddings` (N×D numbers)."""

import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.protocols.kinds import with_plain_ending
from data_tools.writing import written_aside
from prn_keras.inference.distances import row_lengths


def write_embeddings(file: Path, paths: Sequence[str], embeddings: np.ndarray, **more: Any) -> None:
    with written_aside(file) as aside, aside.open("wb") as stream:
        np.savez(stream, paths=np.array(paths, str), embeddings=embeddings, **more)


class EmbeddingsFile:
    def __init__(self, file: Path) -> None:
        paths, self._rows = _read_arrays(file)
        self.file, self.paths = file, [path.replace("\\", "/") for path in paths]  # from Windows
        self._row_of = {path: row for row, path in enumerate(self.paths)}
        if len(self._row_of) < len(paths):
            repeated = [path for path, count in Counter(self.paths).items() if count > 1]
            raise InputError(f"{file}: a path is repeated: {first_of(repeated)}")
        self._by_ending: dict[int, dict[str, list[int]]] = {}

    def take(self, wanted: Sequence[str]) -> np.ndarray:
        """The rows for the faces `wanted`, in that order."""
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
        rows = self._rows if order == list(range(len(self._rows))) else self._rows[order]
        check_rows(rows, wanted, self.file)
        return rows

    def _matches(self, name: str) -> Sequence[int]:
        """The path itself, or else those with more folders in front or another case of ending."""
        if (row := self._row_of.get(name)) is not None:
            return (row,)
        parts = name.replace("\\", "/").count("/") + 1
        if parts not in self._by_ending:
            endings = self._by_ending[parts] = defaultdict(list)
            for row, path in enumerate(self.paths):
                endings[with_plain_ending("/".join(path.split("/")[-parts:]))].append(row)
        return self._by_ending[parts].get(with_plain_ending(name.replace("\\", "/")), ())


def check_rows(rows: np.ndarray, paths: Sequence[str], origin: Path) -> None:
    """A row that cannot be scaled to unit length would turn the scores into NaN."""
    with np.errstate(all="ignore"):
        quick = np.einsum("nd,nd->n", rows, rows)
        suspect = np.flatnonzero(~(np.isfinite(quick) & (quick > 0)))
        lengths = row_lengths(rows[suspect].astype(np.float64))
    if len(unusable := suspect[~(np.isfinite(lengths) & (lengths > 0))]):
        offenders = first_of([paths[row] for row in unusable.tolist()])
        raise InputError(f"{origin}: the embedding is NaN, infinite or zero for {offenders}")


def _read_arrays(file: Path) -> tuple[list[str], np.ndarray]:
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            paths, embeddings = arrays["paths"], arrays["embeddings"]
    except KeyError as error:
        raise InputError(f"{file}: needs two arrays, 'paths' and 'embeddings'") from error
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{file}: not a whole .npz file") from error
    except ValueError as error:
        raise InputError(
            f"{file}: holds something other than plain arrays; save paths as np.array(paths, str)"
        ) from error
    if paths.ndim != 1 or paths.dtype.kind not in "US" or not len(paths):
        raise InputError(f"{file}: 'paths' must be a list of strings")
    if embeddings.ndim != 2 or embeddings.dtype.kind not in "fiu" or len(embeddings) != len(paths):
        raise InputError(
            f"{file}: 'embeddings' must be {len(paths)}×D numbers, a row for each path, "
            f"not {embeddings.dtype} of shape {embeddings.shape}"
        )
    if paths.dtype.kind == "S":
        paths = np.char.decode(paths, "utf-8", "backslashreplace")
    return paths.tolist(), embeddings
