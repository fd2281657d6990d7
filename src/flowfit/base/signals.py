"""Lets a process clean up when it is told to end."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """By default they would end this process before it has cleared up."""
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    # Only the main thread may set a handler, and `flowfit.analyze` can be called from any.
    numbers *= threading.current_thread() is threading.main_thread()
    for number in numbers:
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
