"""Putting off Ctrl-C and SIGTERM until a checkpoint is saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields the list of the signals received. A second Ctrl-C is not put off."""
    received: list[int] = []

    def receive(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    can_handle = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, receive) for number in SIGNALS if can_handle}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
