"""How every script ends on bad input: one line and a non-zero exit, as `prn` does."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from data_tools.errors import InputError, Interrupted


@contextmanager
def in_one_line() -> Iterator[None]:
    try:
        yield
    except (InputError, Interrupted, OSError) as error:
        sys.exit(str(error))
