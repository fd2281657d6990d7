"""Reads the daily quartiles that Tor Metrics offers as CSV: torperf.csv, and onionperf-buildtimes,
-latencies and -throughput.csv."""

import csv
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from flowfit.analysis import store
from flowfit.analysis.tor.documents import DocumentError
from flowfit.analysis.tor.parsed import Rows
from flowfit.base import text
from flowfit.collectors.tor import kinds

_QUARTILES = {"q1": 25, "md": 50, "q3": 75}
_UNKNOWN = ("", "na", "null")
_LARGEST = 2**62


def parse(content: bytes, name: str) -> Iterator[Rows | DocumentError]:
    """A damaged row spoils only itself. Raises DocumentError."""
    source = "\n".join(text.decode(content).replace("\0", "").splitlines())
    if not (titled := kinds.METRICS_TITLES.search(source)):
        raise DocumentError("no line has the titles of Tor Metrics' quartiles")
    start = source.rfind("\n", 0, titled.end()) + 1
    comments, lines = source[:start], source[start:].split("\n")
    reader = csv.reader(lines, delimiter=titled[1], skipinitialspace=True)
    skipped = comments.count("\n")
    rows: list[dict[str, Any]] = []
    try:
        titles = [title.strip().lower() for title in next(reader)]
        measure = _measure(titles, comments, name)
        for cells in ([cell.strip() for cell in row] for row in reader):
            if any(cells) and cells[0][:1] != "#" and [c.lower() for c in cells] != titles:
                try:
                    rows += _quartiles(dict(zip(titles, cells, strict=True)), *measure)
                except ValueError:
                    cause = "the row lacks a cell, or has no date (YYYY-MM-DD) or number in one"
                    yield DocumentError(f"line {skipped + reader.line_num}: {cause}")
    except csv.Error as error:
        raise DocumentError(f"line {skipped + reader.line_num}: {error}") from None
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
        "Tor Metrics' latencies and throughput have the same titles; put one of these two words in "
        "the file's name"
    )


def _quartiles(
    cells: dict[str, str], measure: str, column: str, factor: float
) -> list[dict[str, Any]]:
    """Raises ValueError."""

    def number(title: str) -> float | None:
        if (cell := cells.get(title, "")).lower() in _UNKNOWN:
            return None
        if not 0 <= (value := float(cell.replace(",", "."))) < _LARGEST:
            raise ValueError
        return value

    size, position = number("filesize"), number("position")
    about = {
        "day": datetime.fromisoformat(cells.get("date", "")).replace(tzinfo=UTC),
        "client": None if cells.get("source", "").lower() in _UNKNOWN else cells["source"],
        "server": {"public": "public", "onion": "onion"}.get(cells.get("server", "")),
        "measure": measure if position is None else f"{measure}{position:g}",
        "size_bytes": None if size is None else int(size),
    }
    values = {percentile: number(title) for title, percentile in _QUARTILES.items()}
    return [
        about | {"percentile": percentile, column: factor * value}
        for percentile, value in values.items()
        if value is not None
    ]
