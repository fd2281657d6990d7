"""Takes frames from an interface until a bound is reached or the user interrupts."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from flowfit.base import files
from flowfit.base.errors import FlowfitError
from flowfit.collectors.live import sources
from flowfit.collectors.live.request import Request, Tool
from flowfit.collectors.live.writer import Writer

#: dumpcap holds frames back for up to a quarter of a second.
_LAG_S = 0.4
_POLL_S = 0.1

End = Literal["duration", "packets", "size", "interrupt"]
#: Hears the frames so far, and the share of the nearest bound. It is first called on the start.
Progress = Callable[[int, float], object]


@dataclass(frozen=True)
class Recording:
    tool: Tool
    files: list[Path]
    packets: int
    size_bytes: int
    duration_s: float
    #: Frames that the kernel had no room for, if it says.
    drops: int | None
    end: End


def record(request: Request, folder: Path, progress: Progress = lambda *_: None) -> Recording:
    """Add new files to a folder. Whatever ends the capture, they keep what was recorded."""
    source, writer = sources.start(request), None
    with _interruptions() as interrupted:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            writer, began = Writer(request, folder, source.link_type), time.monotonic()
            end = _copy(request, source, writer, interrupted, progress)
            duration_s = min(time.monotonic() - began, request.time_limit_s)
        finally:
            drops, failure = source.close()
            if writer:
                writer.close(drops)
    if end is None:
        raise FlowfitError(
            f"{request.interface}: {source.tool} stopped early ({failure or 'it gave no cause'}); "
            f"{writer.packets:,} packets are in {files.as_text(folder)}"
        )
    return Recording(
        source.tool, writer.files, writer.packets, writer.size_bytes, duration_s, drops, end
    )


def _copy(
    request: Request,
    source: sources.Source,
    writer: Writer,
    interrupted: threading.Event,
    progress: Progress,
) -> End | None:
    """None if the source ends by itself."""
    began, limit_s = time.monotonic(), request.time_limit_s
    last_us = 1e6 * (time.time() + limit_s)
    end: End = "duration"
    while (elapsed := time.monotonic() - began) < limit_s + _LAG_S:
        if interrupted.is_set() and elapsed < limit_s:
            end, limit_s, last_us = "interrupt", elapsed, 1e6 * time.time()
        bounds = ((writer.packets, request.max_packets), (writer.size_bytes, request.max_bytes))
        shares = [done / most for done, most in (*bounds, (elapsed, request.time_limit_s)) if most]
        progress(writer.packets, max(shares))
        if (frames := source.read(_POLL_S)) is None:
            # A terminal sends its interrupt to the tool too.
            return "interrupt" if interrupted.wait(_POLL_S) else None
        for frame in frames:
            if frame[0] > last_us:
                return end
            if not writer.add(frame):
                return "size"
            if writer.packets == request.max_packets:
                return "packets"
        writer.flush()
    return end


@contextmanager
def _interruptions() -> Iterator[threading.Event]:
    """Within the block, Ctrl-C and a plain kill only set the event."""
    event = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, lambda *_: event.set()) for number in numbers}
    try:
        yield event
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
