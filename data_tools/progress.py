"""Progress on stderr: a bar in a terminal, and a plain line now and then in a log file."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

SECONDS_BETWEEN_LOG_LINES = 30


def note(*lines: object) -> None:
    for line in lines:
        print(line, file=sys.stderr, flush=True)


class _LogLines(tqdm):
    disable: bool
    _shown: int | None = None

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if self.n != self._shown:
            note(self)
        self._shown = self.n
        return True

    def close(self) -> None:
        if not self.disable:
            self.display()
        self.disable = True


def progress(
    items: Iterable[Any], total: int, label: str, unit: str, done: int = 0, status: str = ""
) -> tqdm:
    options: dict[str, Any] = {"total": total, "desc": label, "unit": unit, "smoothing": 0.05}
    options |= {"initial": done, "postfix": status or None}
    if sys.stderr.isatty():
        return tqdm(items, dynamic_ncols=True, **options)
    return _LogLines(
        items,
        bar_format="{desc}: {n_fmt}/{total_fmt} [{elapsed}<{remaining}, {rate_fmt}{postfix}]",
        mininterval=SECONDS_BETWEEN_LOG_LINES,
        miniters=1,
        **options,
    )
