"""Pairwise Relational Networks for face recognition (Kang, Kim and Kim, 2018).

The public names are listed in `__init__.pyi` and load on first use, so importing this is instant.
"""

from typing import Any

import lazy_loader

from data_tools.environment import muted_stderr

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    with muted_stderr():
        return _load(name)
