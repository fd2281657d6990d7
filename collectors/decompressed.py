"""Reads a file through the engine's decompressors, with their limits."""

import io
from pathlib import Path
from typing import Any

from flowfit import _engine


class Decompressed(io.RawIOBase):
    """A file's bytes, decompressed according to their content."""

    def __init__(self, path: Path) -> None:
        self._stream = _engine.Decompressed(path)
        self._damage: OSError | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Fills the buffer unless the file ends. Damage is raised after what came before it."""
        filled = 0
        try:
            while not self._damage and (chunk := self._stream.read(len(buffer) - filled)):
                buffer[filled : filled + len(chunk)] = chunk
                if (filled := filled + len(chunk)) == len(buffer):
                    break
        except OSError as error:
            self._damage = error
        if self._damage and not filled:
            raise self._damage
        return filled
