"""Sharing work among the cores. NumPy and SciPy release the interpreter's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

T = TypeVar("T")

_MOST_THREADS = 4  # more would only wait for the lock


def thread_count() -> int:
    """Arrow's count follows the process's share of the cores, OMP_NUM_THREADS and a worker's `--threads`."""
    return int(min(pa.cpu_count(), _MOST_THREADS))


def in_order(tasks: Iterable[Callable[[], T]], threads: int) -> Iterator[T]:
    """Each task's result. Making the next task counts as work, so no more than `threads` are ever busy."""
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as executor:
        for task in tasks:
            running.append(executor.submit(task))
            if len(running) == threads:
                yield running.popleft().result()
        for future in running:
            yield future.result()
