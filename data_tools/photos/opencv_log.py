"""OpenCV's own log, which it writes to stderr from C++."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cv2.utils import logging

_LOCK = threading.Lock()


@contextmanager
def no_opencv_warnings() -> Iterator[None]:
    """For loading a network, when it warns of targets that we never set. The level is put back."""
    with _LOCK:
        level = logging.getLogLevel()
        logging.setLogLevel(min(level, logging.LOG_LEVEL_ERROR))
        try:
            yield
        finally:
            logging.setLogLevel(level)
