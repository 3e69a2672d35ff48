"""Photos in, aligned faces out. `__init__.pyi` lists the public names, which load lazily."""

import lazy_loader

from data_tools.environment import set_library_defaults

set_library_defaults()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
