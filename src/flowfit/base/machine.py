"""The cores that this process may use."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores(asked: int | None = None) -> int:
    """As many as were asked for, or all that it may run on, which `taskset` or Slurm can limit."""
    if asked:
        return asked
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], count: int
) -> Iterator[Result]:
    """As `map`, on so many threads, which are never more than one item each ahead of the caller."""
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(count) as pool:
        due: deque[Future[Result]] = deque()
        for item in items:
            due.append(pool.submit(function, item))
            if len(due) > count:
                yield due.popleft().result()
        while due:
            yield due.popleft().result()
