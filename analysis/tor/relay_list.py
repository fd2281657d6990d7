"""Reads a table of relays and their bandwidths, as a person or a spreadsheet saved it."""

import csv
import hashlib
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import polars as pl

from flowfit.analysis.tor import numerals
from flowfit.analysis.tor.documents import DocumentError, declared_origin
from flowfit.analysis.tor.listing import ENTRY, MAX_RELAYS, MAX_WEIGHT, Listing
from flowfit.analysis.tor.numerals import Cells
from flowfit.base import text
from flowfit.collectors.tor import kinds
from flowfit.models import tor_selection

_UNIT = re.compile(
    r"(?i)([kmg]?)(i?) ?(bits?|bytes?|b)(?:/s(?:ec)?|ps| (?:per )?s(?:ec(?:ond)?)?)?"
)
_CELL = re.compile(r"\+?([\d.,][\d.,'\u2019 ]*(?:[eE][-+]?\d{1,2})?) ?(.*)")
_UNKNOWN = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
_FLAGS = {flag.lower(): flag for flag in tor_selection.FLAGS}
_TEXT_TITLES = {
    "fingerprint": re.compile(r"(?i)fingerprint"),
    "nickname": kinds.NAME_TITLE,
    "address": re.compile(r"(?i)(ip ?)?address|ip"),
    "flags": re.compile(r"(?i)flags"),
}


def parse(content: bytes) -> Listing:
    """Raises DocumentError."""
    source = unicodedata.normalize("NFKC", text.decode(content))
    source = source.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if not (header := kinds.list_header(source)):
        raise DocumentError("no header line names a column of bandwidths")
    (title_line, titles), *rows = _rows(source, *header)
    if rows and _are_units(rows[0][1]):
        pairs = zip_longest(titles, map(kinds.title_of, rows.pop(0)[1]), fillvalue="")
        titles = [title if unit in title else f"{title} {unit}" for title, unit in pairs]
    if not 0 < len(rows) <= MAX_RELAYS:
        raise DocumentError(f"the table lists {f'over {MAX_RELAYS:,}' if rows else 'no'} relays")
    columns: dict[str, Sequence[Any]] = {}
    for place, title in enumerate(map(kinds.title_of, titles)):
        cells = [(line, row[place] if place < len(row) else "") for line, row in rows]
        if match := kinds.BANDWIDTH_TITLE.fullmatch(title):
            name, values = _bandwidths(match, cells, header[1])
            if name in columns:
                raise DocumentError(f"line {title_line}: `{title}` is a second column of its kind")
            columns |= {name: values} if name else {}
        for name in [name for name, form in _TEXT_TITLES.items() if form.fullmatch(title)][:1]:
            columns.setdefault(name, [_tidy(name, cell) for _, cell in cells])
    if not any(any(columns.get(name, ())) for name in ("advertised_bps", "consensus_weight")):
        cause = "no column has bandwidths in a known unit; title one as in `bandwidth (KB/s)`"
        raise DocumentError(f"line {title_line}: {cause}")
    _require_distinct(columns.get("fingerprint", ()), [line for line, _ in rows])
    relays = pl.DataFrame(columns, schema={name: ENTRY[name] for name in columns})
    digest = hashlib.sha256(relays.select(sorted(columns)).write_csv().encode()).hexdigest()[:8]
    origin = declared_origin("\n".join(source.split("\n", header[0])[:-1]))
    return Listing(f"list-{digest}", "list", relays, origin)


def _rows(source: str, title_line: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The titles and then the relays, without empty rows, comments, totals and repeated titles."""
    below = io.StringIO(source.split("\n", title_line)[-1])
    reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=True)
    titles: list[str] = []
    try:
        for cells in reader:
            row, line = [" ".join(cell.split()) for cell in cells], title_line + reader.line_num
            is_aside = any(re.fullmatch(r"(?i)#.*|```|(grand )?(total|sum):?", c) for c in row[:1])
            if any(row) and row != titles and not (titles and is_aside):
                titles = titles or row
                if any(row[len(titles) :]):
                    raise DocumentError(f"line {line}: the row has more cells than the titles")
                yield line, row
    except csv.Error as error:
        raise DocumentError(f"line {title_line + reader.line_num}: {error}") from None


def _are_units(row: list[str]) -> bool:
    words = [word for word in map(kinds.title_of, row) if word.lower() not in _UNKNOWN]
    return all(len(word) > 2 and _UNIT.fullmatch(word) for word in words)


def _bandwidths(title: re.Match[str], cells: Cells, delimiter: str) -> tuple[str, list[Any]]:
    """The column that these are, and their values. With no unit they can only be weights."""
    if title["unit"] and not _UNIT.fullmatch(title["unit"]):
        return "", []
    known = [(line, cell) for line, cell in cells if cell.lower() not in _UNKNOWN]
    parts = {line: _parts(line, cell, title["unit"]) for line, cell in known}
    mark = numerals.decimal_mark([(line, digits) for line, (digits, _) in parts.items()], delimiter)
    is_weight = "weight" in title[0].lower() or not any(unit for _, unit in parts.values())
    values: dict[int, float] = {}
    for line, (digits, unit) in parts.items():
        value = numerals.value(digits, mark)
        if (value % 1 or value > MAX_WEIGHT) if is_weight else not unit:
            advice = "title the column as in `bandwidth (KB/s)`"
            raise DocumentError(
                f"line {line}: `{digits}` has no unit and is not a consensus weight; {advice}"
            )
        values[line] = int(value) if is_weight else value * _bits(unit)
    name = "consensus_weight" if is_weight else "advertised_bps"
    return name, [values.get(line) for line, _ in cells]


def _parts(line: int, cell: str, title_unit: str) -> tuple[str, str]:
    match = _CELL.fullmatch(cell) if len(cell) <= 40 else None
    if not match or (match[2] and not _UNIT.fullmatch(match[2])):
        raise DocumentError(f"line {line}: `{cell:.40}` is not a bandwidth")
    return match[1].strip(), match[2] or title_unit


def _bits(unit: str) -> int:
    """In a second. As in the paper and in tor's directory, KB is 1,000 bytes."""
    prefix, binary, word = _UNIT.findall(unit)[0]
    # A title in one case, such as `bandwidth_kb_s` or `MBPS`, cannot tell b from B.
    is_bytes = word.lower().startswith("byte") or (word == "B" and not unit.endswith("PS"))
    if word == "b" and unit.islower() and not unit.endswith("ps"):
        raise DocumentError(
            f"`{unit}` may be bits or bytes; write `{prefix}bit/s` or `{prefix}B/s`"
        )
    step: int = (1024 if binary else 1000) ** " kmg".index(prefix.lower() or " ")
    return step * (8 if is_bytes else 1)


def _tidy(name: str, cell: str) -> str | None:
    if name == "fingerprint":
        return cell.replace(" ", "").lstrip("$").upper() or None
    if name == "flags":
        flags = (_FLAGS.get(word.lower(), word) for word in re.findall(r"\w+", cell))
        return " ".join(sorted({"Running", "Valid", *flags}))
    return cell or None


def _require_distinct(fingerprints: Sequence[str | None], lines: Sequence[int]) -> None:
    seen: set[str | None] = set()
    for fingerprint, line in zip(fingerprints, lines, strict=False):
        if fingerprint and fingerprint in seen:
            raise DocumentError(f"line {line}: relay {fingerprint:.40} is listed twice")
        seen.add(fingerprint)
