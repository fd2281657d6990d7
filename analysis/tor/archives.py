"""The files in an input, which is one file or a tar archive. Nothing is unpacked to disk."""

import bz2
import gzip
import io
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from flowfit.collectors.decompressed import Decompressed
from flowfit.collectors.files import HEAD_BYTES

#: What a decompressor or tarfile raises on damage.
DAMAGE = (OSError, EOFError, lzma.LZMAError, zlib.error, tarfile.TarError)
#: CollecTor's archives of OnionPerf results hold compressed files.
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\xfd7zXZ": lzma.open,
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
}


class Member(NamedTuple):
    #: Its name in the archive, or nothing for a file by itself.
    name: str
    #: The first bytes, and the stream of those after them.
    head: bytes
    rest: IO[bytes]


def members(path: Path) -> Iterator[Member]:
    """Each can be read until the next is taken. Raises one of DAMAGE where the archive breaks."""
    stream = io.BufferedReader(Decompressed(path), 1 << 16)
    if stream.peek(tarfile.BLOCKSIZE)[257:262] != b"ustar":
        yield _member("", stream)
        return
    # Archives that were joined follow one another.
    while stream.peek(1):
        forward = _Forward(stream)
        with tarfile.open(fileobj=cast(IO[bytes], forward), mode="r:") as archive:
            while entry := archive.next():
                # tarfile would remember all of the half a million entries of a month.
                archive.members.clear()  # type: ignore[attr-defined]
                if entry.isfile() and (content := archive.extractfile(entry)):
                    yield _member(entry.name, content)
        # tarfile takes a missing or damaged header for the end.
        if forward.last_read != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("the archive is cut off or damaged")
        while (ahead := stream.peek(1)) and ahead[0] == 0:
            stream.read(len(ahead) - len(ahead.lstrip(b"\0")))


def _member(name: str, stream: IO[bytes]) -> Member:
    if name:
        start = cast(io.BufferedReader, stream).peek(8)
        for magic, open_compressed in _OPENERS.items():
            if start.startswith(magic):
                stream = open_compressed(stream)
    return Member(name, stream.read(HEAD_BYTES), stream)


class _Forward:
    """A stream that seeks by reading, which is all that tarfile needs to go through it once."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._position = 0
        self.last_read = b""

    def read(self, count: int) -> bytes:
        self.last_read = self._stream.read(count)
        self._position += len(self.last_read)
        return self.last_read

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("the archive is damaged")
        while self._position < position and self.read(min(1 << 20, position - self._position)):
            pass

    def seekable(self) -> bool:
        return True
