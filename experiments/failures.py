"""How every script ends on bad input: one line and a non-zero exit, as `prn` does."""

import sys
from collections.abc import Callable
from typing import Any

from data_tools.environment import print_in_any_encoding, silence_libraries
from data_tools.errors import InputError, Interrupted


def run(main: Callable[..., None], *arguments: Any) -> None:
    print_in_any_encoding()
    silence_libraries()
    try:
        main(*arguments)
    except (InputError, Interrupted, OSError) as error:
        sys.exit(str(error))
