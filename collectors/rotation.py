"""Finds the files that tcpdump or dumpcap wrote one after another, by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from flowfit import _engine
from flowfit.base.errors import UsageError
from flowfit.collectors.files import Found

_COMPRESSION = r"(\.(gz|zst|zstd|xz|bz2|lz4))?"
_EXTENSION = r"\.(pcapng|pcap|cap|dmp|ntar|erf)"
#: A number or a time, set off from the name unless it is too long to be part of it, as in `eth0`.
_STAMP = r"([-_. ]\d|\d{4})([-_.: T]?\d)*Z?"
_NAMES = [
    # dumpcap -b, and tcpdump -G with or without -C: eth0_00002_20260331120000.pcapng
    re.compile(rf"(?P<stem>.*?)({_STAMP}|^\d[-_.:T\d]*)?{_EXTENSION}[-_.]?\d*{_COMPRESSION}", re.I),
    # tcpdump with a name that has no extension: trace, trace1
    re.compile(rf"(?P<stem>.*?)({_STAMP}|\d*){_COMPRESSION}", re.I | re.DOTALL),
]


def series(captures: Iterable[Found]) -> list[list[Found]]:
    """Files of one folder and stem, in order of their first packets, since a ring reuses names.

    A file in which no packet can be read stands alone.
    """
    found: dict[tuple[str, str | None], list[Found]] = defaultdict(list)
    for capture in captures:
        folder, _, name = capture.name.rpartition("/")
        is_empty = capture.first_time_ns is None
        found[(capture.name, None) if is_empty else (folder, stem(name))].append(capture)
    return [sorted(files, key=lambda file: file.first_time_ns or 0) for files in found.values()]


def of_files(captures: Iterable[Found]) -> list[list[Found]]:
    """As `series`, for files whose first packets have not been looked at."""
    listed = list(captures)
    if any(file.is_standard_input or not file.path.is_file() for file in listed):
        raise UsageError("--rotated reads files, not pipes")
    return series(
        file if file.member else replace(file, first_time_ns=_engine.first_time_ns(file.path))
        for file in listed
    )


def stem(name: str) -> str:
    """What the names of a rotated capture's files have in common."""
    return next(match["stem"] for pattern in _NAMES if (match := pattern.fullmatch(name)))
