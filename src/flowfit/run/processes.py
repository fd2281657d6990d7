"""A job's processes. Python runs on one core, so a job that has more starts others."""

import gc
import multiprocessing
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from flowfit.base import startup
from flowfit.run import parent_process

#: What a forked process inherits, which need not be picklable.
_TASKS: list[Callable[[], object]] = []


def begin() -> None:
    """First in each of them."""
    parent_process.follow()
    startup.shorten()
    startup.keep_sums_exact()


def spawned(function: Callable[..., object], calls: Sequence[Sequence[Any]], count: int) -> None:
    """Make the calls in so many processes. This one is among them, and takes every so many."""
    if (count := min(count, len(calls))) < 2:
        _call_each(function, calls)
        return
    with ProcessPoolExecutor(count - 1, multiprocessing.get_context("spawn"), begin) as pool:
        others = [pool.submit(_call_each, function, calls[turn::count]) for turn in range(1, count)]
        _call_each(function, calls[::count])
        for other in others:
            other.result()


def forked(tasks: Sequence[Callable[[], object]], count: int) -> None:
    """Do the tasks in so many copies of this process, which spares them its imports and lets them
    share its data. No library may have started threads of its own yet, as polars and Typst do."""
    # The system libraries of macOS start threads too, so a copy can crash there.
    if count < 2 or sys.platform != "linux":
        for task in tasks:
            task()
        return
    _TASKS[:] = tasks
    # A search for garbage would make each of them copy all of this one's memory.
    gc.freeze()
    with ProcessPoolExecutor(
        count, multiprocessing.get_context("fork"), parent_process.follow
    ) as pool:
        list(pool.map(_do, range(len(tasks))))


def _call_each(function: Callable[..., object], calls: Sequence[Sequence[Any]]) -> None:
    for arguments in calls:
        function(*arguments)


def _do(number: int) -> None:
    _TASKS[number]()
