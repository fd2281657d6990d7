"""Reads a file of Tor's, of any kind. A damaged document spoils only itself."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from flowfit import _engine
from flowfit.analysis.tor import (
    archives,
    bandwidth_file,
    consensus,
    descriptors,
    documents,
    metrics,
    onionperf,
    parsed,
    relay_list,
    timings,
    ting,
    tornettools,
)
from flowfit.analysis.tor.descriptors import Descriptor
from flowfit.analysis.tor.documents import Document, DocumentError
from flowfit.analysis.tor.listing import Listing
from flowfit.base import files
from flowfit.collectors.files import explain
from flowfit.collectors.tor import kinds
from flowfit.collectors.tor.coverage import Gap

#: A download is a row of its table.
Item = Listing | Descriptor | dict[str, Any] | parsed.Rows

#: For a file that is read whole. A day of OnionPerf has 25 MB.
MAX_WHOLE_BYTES = 256 << 20
#: After so many in a row, the file is taken to be damaged throughout.
MAX_PROBLEMS_IN_A_ROW = 1000
_PROBLEMS_SHOWN = 3
_READERS: dict[str, Callable[[Document], Item]] = {
    "consensus": consensus.parse,
    "server_descriptor": descriptors.server_descriptor,
    "microdescriptor": descriptors.microdescriptor,
    "bandwidth_file": bandwidth_file.parse,
    "torperf": timings.torperf,
}


def read(
    paths: Iterable[Path],
    folder: Path,
    days: tuple[date, date] | None = None,
    names: Mapping[Path, str] = {},
    gaps: Sequence[Gap] = (),
) -> None:
    """Parse the files into `folder`. With `days`, only their consensuses and downloads are kept.

    `names` are for files that the tables know by something other than their path. Each of
    the `gaps` makes its file partial, or if it has none is a rejected input of its own.
    """
    writer = parsed.Writer(folder)
    rows = [_parse_file(path, names.get(path), writer, days, gaps) for path in paths]
    missing = (gap for gap in gaps if not gap.file)
    rows += [{"path": gap.name, "status": "rejected", "message": gap.cause} for gap in missing]
    writer.close(rows)


class Contents:
    """What a file holds, in order. Going through it finds its `kind` too."""

    def __init__(self, path: Path, name: str = "") -> None:
        self._path, self._name = path, name or path.name
        self.kind: kinds.Kind | None = None

    def __iter__(self) -> Iterator[Item | DocumentError]:
        place, is_empty, passed_over = "", True, "the archive holds no files"
        try:
            for member in archives.members(self._path):
                kind = kinds.kind_of(member.head, name := member.name or self._name)
                self.kind = "archive" if member.name else kind
                place = f"{_printable(member.name)}: " if member.name else ""
                if member.name and _engine.is_capture(member.head):
                    yield DocumentError(f"{place}a capture among Tor's files; unpack it first")
                    continue
                if kind in (None, "archive"):
                    passed_over = place + explain(member.head)
                    continue
                for item in _items(kind, member, name):
                    is_empty = False
                    yield DocumentError(f"{place}{item}") if isinstance(item, Exception) else item
        except archives.DAMAGE as error:
            cause = getattr(error, "strerror", None) or error
            yield DocumentError(f"the file cannot be read to its end: {cause}")
        else:
            if is_empty:
                yield DocumentError(passed_over)


def _items(
    kind: kinds.Kind | None, member: archives.Member, name: str
) -> Iterator[Item | DocumentError]:
    try:
        if kind == "relay_list":
            yield relay_list.parse(_whole(member))
        elif kind == "downloads" and kinds.is_onionperf(kinds.start_of(member.head)):
            yield from onionperf.parse(_whole(member))
        elif kind == "relay_rtts":
            yield from ting.parse(_whole(member))
        elif kind == "statistics" and kinds.METRICS_TITLES.search(kinds.start_of(member.head)):
            yield from metrics.parse(_whole(member), name)
        elif kind == "statistics":
            yield tornettools.parse(_whole(member), name)
        else:
            for document in documents.split(member.head, member.rest):
                try:
                    yield _READERS[document.kind](document)
                except DocumentError as error:
                    yield error
    except DocumentError as error:
        yield error


def _whole(member: archives.Member) -> bytes:
    if len(content := member.head + member.rest.read(MAX_WHOLE_BYTES)) > MAX_WHOLE_BYTES:
        raise DocumentError(f"it is over {MAX_WHOLE_BYTES >> 20} MiB long")
    return content


def _parse_file(
    path: Path,
    name: str | None,
    writer: parsed.Writer,
    days: tuple[date, date] | None,
    gaps: Sequence[Gap],
) -> dict[str, Any]:
    """The file's row of the inputs table."""
    contents = Contents(path, name := name or files.as_text(path))
    problems: list[str] = []
    is_used, origin, in_a_row = False, None, 0
    for item in contents:
        if isinstance(item, DocumentError):
            problems.append(str(item))
            if (in_a_row := in_a_row + 1) >= MAX_PROBLEMS_IN_A_ROW:
                problems.insert(0, f"reading stopped after {in_a_row:,} bad documents in a row")
                break
            continue
        is_used, in_a_row = True, 0
        about = item if isinstance(item, dict) else getattr(item, "__dict__", {})
        origin = origin or about.get("origin")
        moment = about.get("valid_after") or about.get("started_at")
        if not (days and moment) or days[0] <= moment.date() <= days[1]:
            writer.add(item, name)
    if (more := len(problems) - _PROBLEMS_SHOWN) > 0:
        problems[_PROBLEMS_SHOWN:] = [f"and {more:,} more"]
    problems += [str(gap) for gap in gaps if gap.file and path.match(gap.file)]
    return {
        "path": name,
        "kind": contents.kind,
        "status": "rejected" if not is_used else "partial" if problems else "ok",
        "message": "; ".join(problems) or None,
        "origin": origin,
        "size_bytes": path.stat().st_size if path.exists() else None,
    }


def _printable(name: str) -> str:
    """A member's name can hold any bytes."""
    return ascii(name[-200:])[1:-1]
