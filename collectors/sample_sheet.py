"""Reads the sample sheet, which labels captures, as a person or a spreadsheet saved it."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from unicodedata import normalize

from flowfit.base import files, text
from flowfit.base.errors import UsageError, describe

MAX_BYTES = 32 << 20
MAX_COLUMNS = 200
#: A title and notes may stand above the row of titles.
MAX_LINES_ABOVE = 20
CAPTURE_TITLE = re.compile(r"(?i)(capture|pcap|file)s?([ _-]?(file|name|path))?|path")

Row = tuple[int, list[str]]


def labels(sheet: Path, captures: Sequence[Path]) -> list[dict[str, str]]:
    """The rows of the table `samples`, in the sheet's order."""
    name = files.as_text(sheet)
    try:
        with sheet.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(describe(error)) from error
    try:
        if len(content) > MAX_BYTES:
            raise ValueError(": the sample sheet is over 32 MiB")
        if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
            raise ValueError(": it is a workbook; save the sheet as CSV")
        return list(_labels(_rows(text.decode(content)), _Finder(sheet.parent, captures)))
    except ValueError as error:
        raise UsageError(f"{name}{error}") from error


def _rows(source: str) -> list[Row]:
    """The row of titles and those below it that are not empty, each with its line."""
    lines = io.StringIO(source, newline=None).readlines()
    for number, line in enumerate(lines[:MAX_LINES_ABOVE]):
        for delimiter in "\t;,|":
            titles = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            if len(titles) > 1 and any(CAPTURE_TITLE.fullmatch(each.strip()) for each in titles):
                reader = csv.reader(
                    lines[number:], delimiter=delimiter, skipinitialspace=True, strict=True
                )
                try:
                    rows = [(number + reader.line_num, list(map(_tidy, row))) for row in reader]
                except csv.Error as error:
                    raise ValueError(f", line {number + reader.line_num}: {error}") from error
                return [row for row in rows if any(row[1])]
    raise ValueError(": no row has the title `capture` and a label's, as in `capture,phase`")


def _tidy(cell: str) -> str:
    """Without the padding of a fixed-width export, or a terminal's colours."""
    return re.sub(r"\0|\x1b\[[\d;]*m", "", cell).strip()


def _labels(rows: list[Row], find: "_Finder") -> Iterator[dict[str, str]]:
    (title_line, titles), *below = rows
    place = next(n for n, title in enumerate(titles) if CAPTURE_TITLE.fullmatch(title))
    named = [title for title in titles if title]
    if len(named) > MAX_COLUMNS or len(set(named)) < len(named):
        raise ValueError(
            f", line {title_line}: a title is repeated, or there are over {MAX_COLUMNS}"
        )
    seen: dict[tuple[Path, str], tuple[int, str]] = {}
    spellings: dict[tuple[str, str], str] = {}
    for line, cells in below:
        if cells == titles or cells[0].startswith(("#", "```")):
            continue
        if any(cells[len(titles) :]):
            raise ValueError(f", line {line}: the row has more cells than the titles")
        if not any(cells[place : place + 1]):
            raise ValueError(f", line {line}: the row names no capture")
        for capture in find(cells[place], line):
            for title, cell in zip(titles, cells, strict=False):
                if title == titles[place] or not (title and cell):
                    continue
                # `After` and `after` are one group, under the spelling that came first.
                value = " ".join(cell.split())
                value = spellings.setdefault((title, normalize("NFKC", value).casefold()), value)
                first = seen.setdefault((capture, title), (line, value))
                if first[1] != value:
                    cause = f"`{capture.name}` already has `{title}` as `{first[1]}`"
                    raise ValueError(f", line {line}: {cause}, from line {first[0]}")
                if first[0] == line:
                    yield {"capture": files.as_text(capture), "label": title, "value": value}
    if not seen:
        raise ValueError(": it labels none of the captures")


class _Finder:
    """A cell is a capture or a folder of them, relative to the sheet, or just a capture's name."""

    def __init__(self, folder: Path, captures: Sequence[Path]) -> None:
        self.folder = folder
        self.within: dict[Path, list[Path]] = defaultdict(list)
        self.named: dict[str, list[Path]] = defaultdict(list)
        for capture in captures:
            for place in {capture.resolve(), *capture.parent.resolve().joinpath("_").parents}:
                self.within[place].append(capture)
            self.named[capture.name].append(capture)

    def __call__(self, cell: str, line: int) -> list[Path]:
        for spelling in (cell, cell.replace("\\", "/")):
            path = self.folder / os.path.expanduser(spelling)  # noqa: PTH111
            # A path into an archive does not exist on the disk.
            if (place := Path(os.path.realpath(path))) in self.within or os.path.exists(path):  # noqa: PTH110
                return self.within.get(place, [])
        if len(self.named.get(cell, [])) == 1:
            return self.named[cell]
        cause = "is the name of several captures" if cell in self.named else "does not exist"
        raise ValueError(f", line {line}: `{cell:.200}` {cause}; give its path from the sheet")
