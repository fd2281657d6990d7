"""Writes frames to numbered pcapng files, which unlike pcap can record the kernel's drops.

A file has its name from the start and is flushed often, so that a kill loses almost nothing.
"""

import re
import time
from pathlib import Path
from typing import BinaryIO

from flowfit.collectors import pcapng
from flowfit.collectors.live.request import Request
from flowfit.collectors.live.sources import Frame

_ENDING_BYTES = len(pcapng.statistics(0))


class Writer:
    def __init__(self, request: Request, folder: Path, link_type: int) -> None:
        self._request, self._folder = request, folder
        self._heading = pcapng.heading(link_type, request.snap_bytes, request.interface)
        name = re.sub(r"[^\w.-]|^\.", "_", request.interface)
        self._stem = f"{name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        self._number = self._file_bytes = 0
        self._rotation_us: float | None = None
        #: Those that are still there.
        self.files: list[Path] = []
        #: Of all files, removed ones included.
        self.packets = self.size_bytes = 0
        self._file = self._create()

    def add(self, frame: Frame) -> bool:
        """Write a frame, unless it would take the capture past its size."""
        request, time_us, block = self._request, frame[0], pcapng.packet(*frame)
        size = len(block)
        rotates = self._rotation_us is not None and (
            time_us >= self._rotation_us
            or self._file_bytes + size + _ENDING_BYTES > (request.rotate_bytes or float("inf"))
        )
        needed = size + _ENDING_BYTES + (len(self._heading) if rotates else 0)
        if request.max_bytes and self.size_bytes + needed > request.max_bytes:
            return False
        if rotates:
            self._file.close()
            self._file = self._create()
        if self._rotation_us is None:
            self._rotation_us = time_us + 1e6 * (request.rotate_s or float("inf"))
        self._file.write(block)
        self.packets += 1
        self._count(size)
        return True

    def flush(self) -> None:
        self._file.flush()

    def close(self, drops: int | None) -> None:
        """The last file gets the drops of the whole capture."""
        with self._file:
            if drops is not None:
                self._count(self._file.write(pcapng.statistics(drops)))

    def _count(self, size: int) -> None:
        self._file_bytes += size
        self.size_bytes += size

    def _create(self) -> BinaryIO:
        while True:
            self._number += 1
            path = self._folder / f"{self._stem}-{self._number:04}.pcapng"
            try:
                file = path.open("xb")
                break
            except FileExistsError:
                continue
        self._file_bytes, self._rotation_us = 0, None
        self._count(file.write(self._heading))
        file.flush()
        self.files.append(path)
        while len(self.files) > (self._request.keep_files or float("inf")):
            self.files.pop(0).unlink(missing_ok=True)
        return file
