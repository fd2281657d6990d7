"""Cuts a stream of the directory's line format into its documents."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from string import ascii_uppercase, digits
from typing import IO, Any

from flowfit import _engine
from flowfit.base import text
from flowfit.collectors.tor.kinds import STARTS

#: A consensus of 10,000 relays has 4 MB, and a bandwidth file 7 MB.
MAX_DOCUMENT_BYTES = 64 << 20
_BLOCK_BYTES = 4 << 20
#: Only lines that begin so are matched against _BOUNDARY, which spares those about a relay.
_CANDIDATES = [b"ro", b"on", *(start.encode() for start in f"n@{digits}{ascii_uppercase}")]
_BOUNDARY = re.compile(
    r"\n(?:{})".format(
        "|".join(f"(?P<{kind}>{start})" for kind, start in (STARTS | {"annotation": "@"}).items())
    ).encode()
)


class DocumentError(Exception):
    """A document cannot be used. The message gives the place and the cause."""


@dataclass(frozen=True)
class Document:
    #: One of the keys of STARTS.
    kind: str
    #: With the line ends of Unix.
    content: bytes
    first_line: int = 1
    origin: str | None = None

    def error(self, cause: str, line: int | None = None) -> DocumentError:
        """`line` counts from 0 within the document, and by default is its last."""
        line = self.content.rstrip().count(b"\n") if line is None else line
        return DocumentError(f"line {self.first_line + line}: {cause}")


def split(head: bytes, rest: IO[bytes]) -> Iterator[Document]:
    """An `@flowfit-origin` line applies to the documents after it, up to the first consensus."""
    line, origin = 1, None
    for kind, content in _pieces(_blocks(head, rest)):
        if kind == "annotation" and content.startswith(b"@flowfit-origin"):
            origin = declared_origin(content.decode(errors="replace"))
        elif kind in STARTS:
            yield Document(kind, content, line, origin)
            origin = None if kind == "consensus" else origin
        line += content.count(b"\n")


def from_json(content: bytes) -> Any:
    """Raises DocumentError."""
    try:
        return json.loads(text.decode(content))
    except json.JSONDecodeError as error:
        raise DocumentError(f"line {error.lineno}: the JSON is cut off or damaged") from None


def declared_origin(preamble: str) -> str | None:
    match = re.search(r"flowfit-origin:?\s+(lab|simulated|synthetic)\b", preamble)
    return match[1] if match else None


def _pieces(blocks: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    """Every byte, in runs that each start with a document or an annotation."""
    # The last piece so far, with the line end before it.
    pending = b"\n"
    kind = "preamble"
    for block in blocks:
        pending += block
        start = 1
        ends = _engine.line_ends_before(pending, _CANDIDATES)
        for match in filter(None, map(partial(_BOUNDARY.match, pending), ends)):
            end, found = match.start() + 1, str(match.lastgroup)
            # A server descriptor has an onion-key line too.
            is_inside = (kind, found) == ("server_descriptor", "microdescriptor")
            if is_inside and pending.find(b"\nrouter-signature", start, end) < 0:
                continue
            if end > start:
                yield kind, pending[start:end]
            start, kind = end, found
        pending = pending[start - 1 :]
        if len(pending) > MAX_DOCUMENT_BYTES:
            raise DocumentError(f"a document is over {MAX_DOCUMENT_BYTES >> 20} MiB long")
    yield kind, pending[1:]


def _blocks(head: bytes, rest: IO[bytes]) -> Iterator[bytes]:
    """UTF-8 with plain line ends. Other bytes stay as they are, since digests are made of them."""
    encoding = text.encoding_of(head)
    decoder = None if encoding == "utf-8-sig" else codecs.getincrementaldecoder(encoding)("replace")
    held = b""
    for block in _read_on(head, rest):
        block = held + (decoder.decode(block).encode() if decoder else block)
        held = b"\r" if block.endswith(b"\r") else b""
        if b"\r" in block:
            block = block.removesuffix(held).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        # A byte-order mark comes back in the middle of files that were joined.
        if b"\xef" in block:
            block = block.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
        yield block
    yield b"\n" if held else b""


def _read_on(head: bytes, rest: IO[bytes]) -> Iterator[bytes]:
    """Large blocks, and if the stream breaks, first what came before the break."""
    parts, size = [head], len(head)
    try:
        while part := rest.read(1 << 16):
            parts.append(part)
            if (size := size + len(part)) >= _BLOCK_BYTES:
                yield b"".join(parts)
                parts, size = [], 0
    except Exception:
        yield b"".join(parts)
        raise
    yield b"".join(parts)
