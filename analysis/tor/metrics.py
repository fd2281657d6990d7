"""Reads the daily quartiles that Tor Metrics offers as CSV: torperf.csv, and onionperf-buildtimes,
-latencies and -throughput.csv."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from flowfit.analysis import store
from flowfit.analysis.tor import numerals
from flowfit.analysis.tor.documents import DocumentError
from flowfit.analysis.tor.parsed import Rows
from flowfit.base import text
from flowfit.collectors.tor import kinds

_QUARTILES = {"q1": 25, "md": 50, "q3": 75}
_UNKNOWN = ("", "na", "null")
_LARGEST = 2**62


def parse(content: bytes, name: str) -> Iterator[Rows | DocumentError]:
    """A damaged row spoils only itself. Raises DocumentError."""
    source = unicodedata.normalize("NFKC", text.decode(content))
    source = "\n".join(source.replace("\0", "").splitlines())
    if not (titled := kinds.METRICS_TITLES.search(source)):
        raise DocumentError("no line has the column titles of Tor Metrics' quartiles")
    start = source.rfind("\n", 0, titled.end()) + 1
    comments, lines = source[:start], source[start:].split("\n")
    reader = csv.reader(lines, delimiter=titled[1], skipinitialspace=True)
    skipped = comments.count("\n")
    try:
        titles = [title.strip().lower() for title in next(reader)]
        read = [(skipped + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise DocumentError(f"line {skipped + reader.line_num}: {error}") from None
    measure = _measure(titles, comments, name)
    figures = [
        (line, cell)
        for line, cells in read
        for title, cell in zip(titles, cells, strict=False)
        if title in (*_QUARTILES, "filesize") and numerals.is_number(cell)
    ]
    mark, rows = numerals.decimal_mark(figures, titled[1]), []
    for line, cells in read:
        if any(cells) and cells[0][:1] != "#" and [cell.lower() for cell in cells] != titles:
            try:
                if len(cells) != len(titles):
                    raise DocumentError(f"it has {len(cells)} cells for {len(titles)} titles")
                rows += _quartiles(dict(zip(titles, cells, strict=True)), mark, *measure)
            except DocumentError as error:
                yield DocumentError(f"line {line}: {error}")
    if not rows:
        raise DocumentError("the table has no figures")
    yield Rows("download_percentiles", store.frame("download_percentiles", rows))


def _measure(titles: list[str], comments: str, name: str) -> tuple[str, str, float]:
    """With its column, and the factor to that column's unit."""
    if "filesize" in titles:
        # The site's own store has more columns, and milliseconds.
        return "last_byte", "time_s", 1e-3 if "requests" in titles else 1
    if "position" in titles:
        return "build_hop_", "time_s", 1e-3
    # The other two have the same titles. A download's comments give its address.
    for words in (comments, name.rpartition("/")[2]):
        if found := re.search("latenc|throughput", words.lower()):
            return ("rtt", "time_s", 1e-3) if found[0] == "latenc" else (found[0], "rate_bps", 1e3)
    raise DocumentError(
        "Tor Metrics' tables of latencies and of throughput have the same column titles; put"
        " `latencies` or `throughput` in the file's name"
    )


def _quartiles(
    cells: dict[str, str], mark: str, measure: str, column: str, factor: float
) -> list[dict[str, Any]]:
    """Raises DocumentError."""

    def number(title: str) -> float | None:
        if (cell := cells.get(title, "")).lower() in _UNKNOWN:
            return None
        if not numerals.is_number(cell) or (value := numerals.value(cell, mark)) >= _LARGEST:
            raise DocumentError(f"`{cell:.40}` under `{title}` is not a number")
        return value

    try:
        day = datetime.fromisoformat((written := cells.get("date", "")).replace("/", "-"))
    except ValueError:
        raise DocumentError(f"`{written:.40}` is not a date of the form YYYY-MM-DD") from None
    if (server := cells.get("server", "").lower()) not in ("public", "onion", *_UNKNOWN):
        raise DocumentError(f"`{server:.40}` under `server` is neither public nor onion")
    size, position = number("filesize"), number("position")
    about = {
        "day": day.replace(tzinfo=UTC),
        "client": None if cells.get("source", "").lower() in _UNKNOWN else cells["source"],
        "server": None if server in _UNKNOWN else server,
        "measure": measure if position is None else f"{measure}{position:g}",
        "size_bytes": None if size is None else int(size),
    }
    values = {percentile: number(title) for title, percentile in _QUARTILES.items()}
    return [
        about | {"percentile": percentile, column: factor * value}
        for percentile, value in values.items()
        if value is not None
    ]
