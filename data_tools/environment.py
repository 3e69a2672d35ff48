"""What has to happen before and around the import of TensorFlow and OpenCV."""

import logging
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MAX_PHOTO_PIXELS = 250_000_000


def set_library_defaults() -> None:
    """Anything the user has already set wins."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PHOTO_PIXELS))


def prefer_onednn() -> None:
    """For training. TensorFlow leaves oneDNN off on AVX2 processors, where it is still faster."""
    if platform.machine().lower() in ("x86_64", "amd64") and "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def copies_to_run(batch_size: int) -> int:
    """On those processors oneDNN convolves one image a hundred times slower than it does two."""
    return 2 if batch_size == 1 and os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1" else 1


@contextmanager
def muted_stderr() -> Iterator[None]:
    """Wrap an import of TensorFlow, whose C++ code logs to stderr before it reads any log level."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3":  # the user asked to see its messages
        yield
        return
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    original = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
