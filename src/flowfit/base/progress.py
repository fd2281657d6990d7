"""A progress bar on standard error, for work that takes long enough to need one."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

#: Quick work ends before the bar is drawn, and so never pays for importing it.
DELAY_S = 0.5

#: Takes what is being done, the amount done, and the total or 0 if that is unknown.
Show = Callable[[str, float, float], None]


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[Show]:
    due = time.monotonic() + DELAY_S
    draw: Show | None = None
    with ExitStack() as stack:

        def show(doing: str, done: float, total: float) -> None:
            nonlocal draw
            if wanted and sys.stderr.isatty() and time.monotonic() >= due:
                draw = draw or stack.enter_context(_rich_bar())
                draw(doing, done, total)

        yield show


@contextmanager
def _rich_bar() -> Iterator[Show]:
    from rich import console, progress

    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    terminal = console.Console(stderr=True)
    with progress.Progress(*columns, console=terminal, transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda doing, done, total: bar.update(
            task, description=doing, completed=done, total=total or None
        )
