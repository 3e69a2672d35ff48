"""The exceptions that mean something other than "the program is wrong"."""

import signal
from typing import Any


class InputError(ValueError):
    """A mistake in a file, folder or setting. Its one-line message names it and the cause.

    >>> try:
    ...     PreparedSet("nowhere")
    ... except InputError as error:
    ...     print(error)
    nowhere: not a prepared set ...
    """


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM, once the work so far is saved."""

    def __init__(self, message: str, number: int = signal.SIGINT) -> None:
        super().__init__(message)
        self.status = 128 + number


def first_of(offenders: Any) -> str:
    """Name the first of a list or array of offenders, and say how many there are."""
    count = f" ({len(offenders)} in all)" if len(offenders) > 1 else ""
    return f"{offenders[0]}{count}"


def check_version(where: object, version: object, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise InputError(f"{where}: format version {version} needs a newer prn-keras")
