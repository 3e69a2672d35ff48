"""An embeddings file: an `.npz` with `paths` (N strings) and `embeddings` (N×D numbers)."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_tools.errors import InputError, first_of
from data_tools.folders import written_aside


def write_embeddings(file: Path, paths: Sequence[str], embeddings: np.ndarray) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with written_aside(file) as aside, aside.open("wb") as stream:
        np.savez(stream, paths=np.array(paths, str), embeddings=embeddings)


def read_embeddings(file: Path, wanted: Sequence[str]) -> np.ndarray:
    """The rows for the paths `wanted`, in that order."""
    paths, embeddings = _read_arrays(file)
    paths, wanted = _with_slashes(paths), _with_slashes(wanted)
    row_of = {path: row for row, path in enumerate(paths)}
    if len(row_of) < len(paths):
        repeated = [path for path, count in Counter(paths).items() if count > 1]
        raise InputError(f"{file}: a path is repeated: {first_of(repeated)}")
    if missing := [path for path in wanted if path not in row_of]:
        raise InputError(
            f"{file}: no embedding for {first_of(missing)}; its paths look like {paths[0]}"
        )
    rows = embeddings[[row_of[path] for path in wanted]]
    check_rows(rows, wanted, file)
    return rows


def check_rows(rows: np.ndarray, paths: Sequence[str], origin: Path) -> None:
    """A row that cannot be scaled to unit length would turn the scores into NaN."""
    unusable = np.flatnonzero(~np.isfinite(rows).all(axis=1) | ~rows.any(axis=1))
    if len(unusable):
        offenders = first_of([paths[row] for row in unusable.tolist()])
        raise InputError(f"{origin}: the embedding is NaN, infinite or zero for {offenders}")


def _with_slashes(paths: Sequence[str]) -> list[str]:
    return [path.replace("\\", "/") for path in paths]  # for files written on Windows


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
