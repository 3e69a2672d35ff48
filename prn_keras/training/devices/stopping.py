"""Ctrl-C and SIGTERM: all workers stop at the same place, and soon."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import tensorflow as tf

from data_tools.errors import Interrupted
from prn_keras.training.devices.cluster import Cluster
from prn_keras.training.devices.strategy import sum_over_workers


class Stopping(Exception):
    """The workers have agreed to stop."""


@dataclass
class StopSignals:
    """While `has_unsaved_steps`, a signal is only noted. Otherwise it interrupts at once."""

    strategy: tf.distribute.Strategy
    cluster: Cluster
    has_unsaved_steps: bool = False
    received: list[int] = field(default_factory=list)

    @contextmanager
    def listening(self) -> Iterator[None]:
        can_handle = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if can_handle else ()
        previous = {number: signal.signal(number, self._receive) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def check(self, is_busy: bool = False) -> bool:
        """Raises `Stopping` if any worker has had a signal. Every worker must call it together.

        Returns whether any of them `is_busy`.
        """
        signalled, busy = sum_over_workers(self.strategy, self.cluster, len(self.received), is_busy)
        if signalled:
            raise Stopping
        return bool(busy)

    def interruption(self, message: str) -> Interrupted:
        return Interrupted(f"{message}; the same command resumes", *self.received[:1])

    def _receive(self, number: int, _frame: object) -> None:
        is_second_ctrl_c = number == signal.SIGINT and number in self.received
        self.received.append(number)
        if is_second_ctrl_c:
            raise KeyboardInterrupt
        if not self.has_unsaved_steps:
            raise self.interruption("every step so far is saved")
