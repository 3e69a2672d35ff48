"""Work that runs a little ahead of its reader, which keeps memory flat."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from itertools import islice


def run_ahead(
    pool: Executor | None, work: Callable, items: Iterable, ahead: int
) -> Iterator[tuple]:
    """Each item with its result, in order. Without a pool, each is worked when it is read."""
    if pool is None:
        yield from ((item, work(item)) for item in items)
        return
    started = ((item, pool.submit(work, item)) for item in items)
    running = deque(islice(started, ahead))
    while running:
        item, future = running.popleft()
        running.extend(islice(started, 1))
        yield item, future.result()
