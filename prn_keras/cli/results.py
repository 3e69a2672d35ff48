"""What the commands share in printing."""

from typing import Any


def fields_of(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}
