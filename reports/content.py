"""The report's content as plain blocks, which the HTML and the PDF both lay out.

Every string is text, but for a formula. Neither form reads markup in it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

#: Each figure is saved in these forms.
FIGURE_FORMS = ("svg", "pdf", "csv")
#: The names of all figures but those of sweeps and studies, which start with their own names.
#: A run is refused if a file of the user's has such a name.
FIGURE_NAMES = (
    r"flow-\d+(-close-up|-exchanges|-path|-delays)?|groups-\d+|lab-cwnd-\d+-\d+|limits|measured-predicted"
    "|tor-(bound|downloads|frontier|relays|trend)"
)


@dataclass
class Heading:
    text: str
    level: int = 1
    #: What links call it. `compose` gives one to each heading that has none.
    anchor: str = ""
    starts_page: bool = False
    kind: str = "heading"


@dataclass
class Paragraph:
    text: str
    kind: str = "paragraph"


@dataclass
class Finding:
    topic: str
    text: str
    #: Of the heading under which it is shown in full.
    anchor: str = ""


@dataclass
class Findings:
    items: list[Finding]
    kind: str = "findings"


@dataclass
class Facts:
    """A row of figures, each under its name."""

    items: list[tuple[str, str]]
    kind: str = "facts"


@dataclass
class Column:
    title: str
    #: Numbers are set flush right and never wrapped. Other columns share the remaining width.
    is_number: bool = False
    #: Its part of that width, or 0 for as much as its text needs.
    share: float = 1


@dataclass
class Browsing:
    """Makes a long table sort, filter and scroll in the HTML, and cuts it short in the PDF."""

    #: The database's table that has all of the rows, and how many those are.
    source: str
    total: int
    #: How many of the first rows the PDF has, or the places of those that it has.
    printed_rows: int | list[int]
    #: For each row, what its cells sort by; None for their text, or in a column of numbers last.
    keys: list[Sequence[float | None]]
    #: For each row, the anchor that it links to, if any.
    anchors: list[str] = field(default_factory=list)
    #: Or the chart that it zooms, and for each row the span to show.
    chart: str = ""
    spans: list[tuple[float, float]] = field(default_factory=list)


@dataclass
class Table:
    caption: str
    columns: list[Column]
    #: A cell's second line is an aside to its first.
    rows: list[Sequence[str]]
    browsing: Browsing | None = None
    kind: str = "table"


@dataclass
class Figure:
    #: The file's name in figures/, without its ending.
    name: str
    caption: str
    #: From `charts.as_data`, if the HTML is to draw it so that it zooms.
    chart: dict[str, Any] | None = None
    kind: str = "figure"


@dataclass
class Equation:
    #: In Typst's notation. It is the one string that is not text, so none of the user's goes in.
    formula: str
    #: The same for a screen reader.
    words: str
    kind: str = "equation"


@dataclass
class Listing:
    text: str
    kind: str = "listing"


@dataclass
class References:
    items: list[str]
    kind: str = "references"


Block = Heading | Paragraph | Findings | Facts | Table | Figure | Equation | Listing | References


@dataclass
class Document:
    title: str
    subtitle: str
    blocks: list[Block] = field(default_factory=list)


def numbers(*titles: str) -> list[Column]:
    return [Column(title, is_number=True) for title in titles]


def listed(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def left_out(shown: int, total: int, table: str) -> str:
    """A caption's last sentence, if there are more rows than it shows."""
    if shown >= total:
        return ""
    return f" {shown:,} of {total:,} are shown; the {table} table has them all."


def sentence(words: str) -> str:
    """With a capital first, and the rest as it is."""
    return words[:1].upper() + words[1:]
