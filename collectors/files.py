"""Finds the user's files, and tells each one's kind from its content."""

import itertools
import os
import re
import stat
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from flowfit import _engine
from flowfit.base import files
from flowfit.base.errors import UsageError
from flowfit.base.keys import key_of
from flowfit.collectors import archives
from flowfit.collectors.decompressed import Decompressed
from flowfit.collectors.tor import kinds

#: Enough for the annotations and comments that may stand before a consensus.
HEAD_BYTES = 8192
#: Names that promise a file of ours, with a rotation number or compression after them.
OUR_NAMES = re.compile(
    r"(\.(pcap|pcapng|cap|dmp|ntar|erf|etl|snoop)[-_.]?\d*|consensus(-microdesc)?"
    r"|server-descriptors|\.tpf|onionperf\.analysis\.json)(\.(gz|zst|zstd|xz|bz2|lz4))?$",
    re.IGNORECASE,
)
#: Names of archives, unlike those of documents and programs that are ZIP files inside.
ARCHIVE_NAMES = re.compile(r"\.(zip|7z|rar|cab|t(gz|xz|bz2?|zst)|tar(\.\w+)?)$", re.IGNORECASE)
NO_CAPTURE = "it is an archive with no capture in it; if it holds Tor's files, unpack it first"
#: How far a run looks, each time it starts, into an archive that it found in a folder.
SEARCHED_BYTES, SEARCHED_MEMBERS = 64 << 20, 1000
#: An archive that looks like Tor's is so, unless there is a capture among this many first files.
SEARCHED_TOR_MEMBERS = 3
STANDARD_INPUT = Path("-")

Kind = Literal["capture", "capture_archive"] | kinds.Kind
CAPTURE_KINDS: tuple[Kind, ...] = ("capture", "capture_archive")
#: Where the engine finds a file: at a path, or in an archive at a position and with a size.
Stored = Path | tuple[Path, int, int]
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
    #: Of a file in an archive. Its `path`, `key` and `url` are then the archive's.
    member: archives.Member | None = None

    @property
    def name(self) -> str:
        whole = self.url or files.as_text(self.path)
        return f"{whole}/{self.member.name}" if self.member else whole

    @property
    def stored(self) -> Stored:
        member = self.member
        return (self.path, member.position, member.size_bytes) if member else self.path

    @property
    def is_standard_input(self) -> bool:
        return self.path == STANDARD_INPUT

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


def identity(path: Path) -> Hashable:
    """The same for all names of one file, through symbolic or hard links."""
    with suppress(OSError):
        # Some network file systems give every file the inode 0.
        if (about := path.stat()).st_ino:
            return about.st_dev, about.st_ino
    return os.path.realpath(path)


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
    unique: dict[Hashable, Path] = {}
    for path in sorted(named, key=lambda path: (not named[path], path)):
        unique.setdefault(identity(path), path)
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
    kind = kinds.kind_of(head, path.name)
    if _engine.archive_kind(head) and not (kind == "archive" and _is_tors(path, head)):
        if not _may_hold_captures(path, was_named):
            return unused(NO_CAPTURE, about.st_size)
        return Found(path, "capture_archive", key, about.st_size)
    if not kind:
        return unused(explain(head), about.st_size)
    return Found(path, kind, key, about.st_size)


def as_given(path: Path) -> Found:
    """A file or pipe that the engine is to read, and to refuse if it is no capture."""
    path = files.absolute(path)
    with suppress(OSError):
        if path.is_file() and _engine.archive_kind(Decompressed(path).read(HEAD_BYTES) or b""):
            return Found(path, "capture_archive", size_bytes=path.stat().st_size)
    return Found(path, "capture")


def identify_member(archive: Found, entry: archives.Entry) -> Found:
    """As for a file in a folder, but only captures are read."""
    member = entry.member
    found = replace(archive, kind=None, member=member, size_bytes=member.size_bytes)
    if entry.fault:
        return replace(found, status="rejected", message=f"it cannot be read: {entry.fault}")
    if _engine.is_capture(entry.head):
        return replace(found, kind="capture", first_time_ns=entry.first_time_ns)
    if kinds.kind_of(entry.head) not in (None, "archive"):
        cause = "it is a file of Tor's; `flowfit analyze` reads it unpacked, or in a tar of its own"
        return replace(found, status="rejected", message=cause)
    is_meant = OUR_NAMES.search(member.name) or ARCHIVE_NAMES.search(member.name)
    return replace(found, status="rejected" if is_meant else "ignored", message=explain(entry.head))


def _is_tors(path: Path, head: bytes) -> bool:
    """A folder of captures may well be named `bandwidths` too."""
    are_captures: list[bool] = []

    def goes_on(entry: archives.Entry) -> bool:
        are_captures.append(_engine.is_capture(entry.head))
        return len(are_captures) < SEARCHED_TOR_MEMBERS and not are_captures[-1]

    if not kinds.holds_documents(head):
        return False
    with suppress(OSError):
        archives.scan(path, goes_on)
    return not any(are_captures)


def _may_hold_captures(path: Path, was_named: bool) -> bool:
    """What a short search leaves open, the job that reads the archive settles. So it is with an
    object in a store, of which only the start is at hand."""
    is_archive_by_name = was_named or bool(ARCHIVE_NAMES.search(path.name))
    may_hold, archive, numbers = False, Found(path), itertools.count(1)

    def goes_on(entry: archives.Entry) -> bool:
        nonlocal may_hold
        is_far = entry.member.position + entry.member.size_bytes > SEARCHED_BYTES
        is_far |= next(numbers) > SEARCHED_MEMBERS
        may_hold = identify_member(archive, entry).status != "ignored" or (is_far and not was_named)
        return not may_hold

    try:
        archives.scan(path, goes_on)
    except OSError:
        return is_archive_by_name
    return may_hold


def explain(head: bytes) -> str:
    """Why a file that starts so is not read."""
    if not head:
        return "the file is empty"
    return kinds.explain(kinds.start_of(head)) or _engine.explain_foreign(head)
