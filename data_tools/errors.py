"""The one exception that means "the input is wrong", as opposed to "the program is wrong"."""

from collections.abc import Sequence


class InputError(ValueError):
    """A mistake in a file, folder or setting. Its one-line message names it and the cause."""


def first_of(offenders: Sequence[object]) -> str:
    """Name the first offender and say how many there are."""
    count = f" ({len(offenders)} in all)" if len(offenders) > 1 else ""
    return f"{offenders[0]}{count}"
