"""Lays the report's blocks out as text for a terminal. Figures are left out."""

import textwrap
from collections.abc import Iterable, Iterator

from flowfit.reports.content import Block, Heading, Leads, Paragraph, Table
from flowfit.reports.explanation import WIDTH

_INDENT, _GAP = "  ", "  "


def of(blocks: Iterable[Block]) -> str:
    parts = ("\n".join(_lines(block)) for block in blocks)
    shown = "\n\n".join(filter(None, parts)).replace("\N{NO-BREAK SPACE}", " ")
    # A name from a file must not steer the terminal.
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in shown)


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield block.text
        case Paragraph():
            yield _filled(block.text, 1)
        case Leads():
            for number, lead in enumerate(block.items, 1):
                yield _filled(f"{number}. {lead.title}.", 1)
                yield from (_filled(said, 2.5) for said in (lead.text, lead.advice) if said)
        case Table():
            yield from (_filled(block.caption, 1), "", *_table(block))


def _table(table: Table) -> Iterator[str]:
    """A cell's second line goes under its row."""
    rows = table.rows
    if table.browsing and isinstance(count := table.browsing.printed_rows, int):
        rows = rows[:count]
    parts = [
        [cell.partition("\n") for cell in row] for row in ([c.title for c in table.columns], *rows)
    ]
    widths = [max(len(first) for first, _, _ in column) for column in zip(*parts, strict=True)]
    # If there is no room for the first column, each of its cells gets a line of its own.
    is_wide = len(_INDENT) + sum(widths) + len(_GAP) * (len(widths) - 1) > WIDTH
    for number, row in enumerate(parts):
        cells = [
            first.rjust(width) if column.is_number else first.ljust(width)
            for (first, _, _), width, column in zip(row, widths, table.columns, strict=True)
        ]
        if is_wide:
            yield from [_filled(row[0][0], 1)] * bool(number and row[0][0])
            cells[0] = ""
        yield (_INDENT + _GAP.join(cells)).rstrip()
        yield from (_filled(aside, 3) for _, _, aside in row if aside)


def _filled(text: str, depth: float) -> str:
    indent = " " * round(depth * len(_INDENT))
    return textwrap.fill(
        text, WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
