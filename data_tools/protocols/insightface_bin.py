"""InsightFace's `.bin` files: a pickle of (encoded crops, whether each pair is one person)."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from data_tools.errors import InputError
from data_tools.photos.photo import Photo
from data_tools.protocols.kinds import FOLDS, ListedPairs


def read_bin(file: Path) -> ListedPairs:
    """The images are named by their position: "0", "1" and so on."""
    if not file.is_file():
        raise InputError(f"{file}: not a file; give a .bin such as lfw.bin or agedb_30.bin")
    try:
        with file.open("rb") as stream:
            images, labels = _PlainUnpickler(stream, encoding="bytes").load()
        images, same = [_as_bytes(image) for image in images], _as_labels(labels)
    except _ForbiddenName as error:
        raise InputError(
            f"{file}: holds more than plain data ({error}), so it was not opened"
        ) from error
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"{file}: not a whole .bin file of (images, labels)") from error
    if len(images) != 2 * len(same):
        raise InputError(f"{file}: has {len(images)} images for {len(same)} pairs")
    if same.all() or not same.any():
        raise InputError(f"{file}: needs both same and different pairs")

    photos = [Photo(str(n), file, image, is_crop=True) for n, image in enumerate(images)]
    sizes = [len(fold) for fold in np.array_split(same, FOLDS)]
    folds = np.repeat(np.arange(FOLDS), sizes)
    return ListedPairs(photos, 1.0, np.arange(len(images)).reshape(-1, 2), same, folds)


class _ForbiddenName(Exception):
    pass


class _Recorded:
    """Stands in for NumPy's constructors and only keeps their arguments.

    The real ones would let a file build an array of object pointers.
    """

    def __init__(self, *arguments: Any) -> None:
        self.values = arguments

    def __setstate__(self, state: tuple) -> None:
        self.values += state

    def data(self) -> bytes:
        """The contents of an array or a scalar of one-byte or integer items."""
        return bytes([value for value in self.values if isinstance(value, bytes | bytearray)][-1])

    def numbers(self) -> np.ndarray:
        kind = next(v for v in reversed(self.values) if isinstance(v, _Recorded)).values[0]
        kind = kind.decode() if isinstance(kind, bytes) else kind
        if kind not in ("b1", "u1", "i1", "i4", "i8", "f4", "f8"):
            raise _ForbiddenName(f"an array of {kind}")
        return np.frombuffer(self.data(), kind)


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        numpy_names = ("ndarray", "dtype", "_reconstruct", "_frombuffer", "scalar")
        if module.partition(".")[0] == "numpy" and name in numpy_names:
            return type(name, (_Recorded,), {})  # a new class, as a pickle can alter what it gets
        if (module, name) == ("_codecs", "encode"):  # how Python 3 writes bytes for Python 2
            return lambda text, _: text.encode("latin-1")
        if module in ("builtins", "__builtin__") and name in ("bytes", "bytearray"):
            return lambda content=b"", *_: (
                content.encode("latin-1") if isinstance(content, str) else b"" + content
            )
        raise _ForbiddenName(f"{module}.{name}")


def _as_bytes(image: Any) -> bytes:
    return image.numbers().tobytes() if isinstance(image, _Recorded) else b"" + image


def _as_labels(labels: Any) -> np.ndarray:
    if not isinstance(labels, _Recorded):
        values = np.array(
            [x.numbers().item() if isinstance(x, _Recorded) else x for x in labels], float
        )
    else:
        values = labels.numbers()
    if not np.isin(values, (0, 1)).all():
        raise ValueError("a label is neither true nor false")
    return values == 1
