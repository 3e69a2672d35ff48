"""Jobs that compare many faces with many: their blocks, and the limit on their size.

The limit goes by fixed costs and not by a clock, so every machine accepts the same jobs.
"""

from collections.abc import Iterator
from typing import NamedTuple

from data_tools.errors import InputError
from data_tools.progress import progress_if_slow

CELLS_PER_BLOCK = 2**23
FEWEST_ROWS = 32  # in a block; with fewer, a matrix product mostly waits for memory
HOUR, MOST_HOURS = 3600, 24


class Cost(NamedTuple):
    """Nanoseconds on one core, for each pair and for each number of the pair's embedding."""

    per_pair: float
    per_number: float

    def seconds(self, pairs: int, size: int) -> float:
        return pairs * (self.per_pair + self.per_number * size) / 1e9


SCORING = Cost(30, 0.085)  # a distance in float64, which is counted into a curve or a rank
MATCHING = Cost(3, 0.05)  # a cosine in float32, of which only the best are kept


def check_duration(seconds: float, job: str, instead: str) -> None:
    """Refuse a `job` that would take over a day, and say what to do `instead`."""
    if (hours := seconds / HOUR) > MOST_HOURS:
        raise InputError(
            f"{job} would take about {hours:,.0f} hours, and the limit is {MOST_HOURS}; {instead}"
        )


def blocks_of(rows: int, columns: int, label: str, triangle: bool = False) -> Iterator[slice]:
    """Slices of a matrix's rows that fit in memory, with progress if they take long.

    In a `triangle`, each row meets only the columns before it.
    """
    step = max(FEWEST_ROWS, CELLS_PER_BLOCK // columns)
    blocks = [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
    pairs = [(block.stop - block.start) * (block.stop if triangle else columns) for block in blocks]
    return progress_if_slow(blocks, pairs, label, "pair")
