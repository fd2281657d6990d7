"""Finds the user's files, and tells each one's kind from its content."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from flowfit import _engine
from flowfit.base import files
from flowfit.base.errors import UsageError
from flowfit.base.keys import key_of
from flowfit.collectors.decompressed import Decompressed
from flowfit.collectors.tor import kinds

#: Enough for the annotations and comments that may stand before a consensus.
HEAD_BYTES = 8192
#: Names that promise a file of ours, with a rotation number or compression after them.
OUR_NAMES = re.compile(
    r"(\.(pcap|pcapng|cap|dmp|ntar)[-_.]?\d*|consensus(-microdesc)?|server-descriptors|\.tpf"
    r"|onionperf\.analysis\.json)(\.(gz|zst|zstd|xz|bz2|lz4))?$",
    re.IGNORECASE,
)

Kind = Literal["capture"] | kinds.Kind
#: Gives the files and folders below a folder that are not to be searched.
Excluded = Callable[[Path], Iterable[Path]]


@dataclass(frozen=True)
class Found:
    """A file. Unless it has a `kind`, `status` and `message` say why it is not used."""

    path: Path
    kind: Kind | None = None
    #: Names this version of this file.
    key: str = ""
    size_bytes: int | None = None
    #: Of an object in a store. Its `path` is then that of its copy while a job reads it.
    url: str | None = None
    #: Of a capture.
    first_time_ns: int | None = None
    status: Literal["rejected", "ignored"] | None = None
    message: str | None = None

    @property
    def name(self) -> str:
        return self.url or files.as_text(self.path)

    def has_changed(self) -> bool:
        """Whether a local file is gone, or no longer the version that `key` names."""
        try:
            return not self.url and version_key(self.path) != self.key
        except OSError:
            return True

    def row(self) -> dict[str, Any]:
        """Of the inputs table, for a file that is not used."""
        about = {"status": self.status, "message": self.message, "size_bytes": self.size_bytes}
        return {"path": self.name, **about}


def version_key(path: Path) -> str:
    """Changes whenever the file is written to or replaced."""
    about = path.stat()
    return key_of(os.fsencode(path), about.st_size, about.st_mtime_ns, about.st_ctime_ns)


def discover(
    paths: Iterable[Path], known: Mapping[str, Found] = {}, excluded: Excluded = lambda _: ()
) -> list[Found]:
    """Every file in `paths` and below them, once, in order of path.

    A file whose key is in `known` is not opened.
    """
    named: dict[Path, bool] = {}
    for path in paths:
        if not os.path.lexists(path):
            raise UsageError(f"{files.as_text(path)}: no such file or folder")
        if path.is_dir():
            named |= {found: False for found in _walk(path, excluded) if found not in named}
        else:
            named[path] = True
    # Of the names of one file, the first that the user gave is kept, or else the first in order.
    unique: dict[str, Path] = {}
    for path in sorted(named, key=lambda path: (not named[path], path)):
        unique.setdefault(os.path.realpath(path), path)
    return [identify(path, named[path], known) for path in sorted(unique.values())]


def _walk(folder: Path, excluded: Excluded) -> Iterator[Path]:
    """Links are followed once. Hidden files, and all of a tor data directory but its documents,
    are passed over."""
    seen: set[str] = set()
    waiting, skipped = [folder], set[Path]()
    while waiting:
        path = waiting.pop()
        if not path.is_dir():
            yield path
        elif (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            try:
                names = sorted(entry.name for entry in path.iterdir())
                skipped.update(excluded(path))
            except OSError:
                yield path
                continue
            if {"lock", "state"} <= set(names) and any(map(kinds.CACHED.fullmatch, names)):
                names = list(filter(kinds.CACHED.fullmatch, names))
            shown = (path / name for name in names[::-1] if name[0] != ".")
            waiting += [each for each in shown if each not in skipped]


def identify(path: Path, was_named: bool, known: Mapping[str, Found] = {}) -> Found:
    is_meant = was_named or bool(OUR_NAMES.search(path.name))

    def unused(cause: str, size: int | None = None) -> Found:
        if is_meant:
            return Found(path, size_bytes=size, status="rejected", message=cause)
        return Found(path, status="ignored", message=cause)

    try:
        about = path.stat()
        if stat.S_ISDIR(about.st_mode):
            return Found(path, status="rejected", message="the folder cannot be listed")
        if not stat.S_ISREG(about.st_mode):
            return unused("it is not a regular file; `flowfit extract` reads pipes")
        if (key := version_key(path)) in known:
            return known[key]
        # Damage after the first few bytes is for the reader to find and report.
        head = Decompressed(path).read(HEAD_BYTES) or b""
    except OSError as error:
        return unused(f"it cannot be read: {error.strerror or error}")
    if _engine.is_capture(head):
        return Found(path, "capture", key, about.st_size, first_time_ns=_engine.first_time_ns(path))
    kind = kinds.kind_of(head)
    if kind == "archive" and not kinds.holds_documents(head):
        return unused("it is a tar archive, and not one of Tor's; unpack it first", about.st_size)
    if not kind:
        return unused(explain(head), about.st_size)
    return Found(path, kind, key, about.st_size)


def explain(head: bytes) -> str:
    """Why a file that starts so is not read."""
    if not head:
        return "the file is empty"
    return kinds.explain(kinds.start_of(head)) or _engine.explain_foreign(head)
