"""The report's content as plain blocks, which the HTML and the PDF both lay out.

Every string is text, but for a formula. Neither form reads markup in it.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd

#: Each figure is saved in these forms.
FIGURE_FORMS = ("svg", "pdf", "csv")
#: The names of all figures but those of sweeps and studies, which start with their own names.
#: A run is refused if a file of the user's has such a name.
FIGURE_NAMES = (
    r"flow-\d+(-close-up|-exchanges|-path|-delays)?|groups-\d+(-pairs)?|lab-cwnd-\d+-\d+|limits"
    "|distributions|time-by-(server|port|client-subnet|server-subnet|capture|period)"
    "|measured-predicted|model-errors|short-transfers"
    "|tor-(bound|downloads|forecasts|frontier|phases|relays|sources|trend|what-if)"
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
class Moment:
    """A frame that the HTML can point at in a chart."""

    frame: int
    time_s: float
    #: How much is shown on each side of it.
    reach_s: float
    #: What it is, if that is known.
    note: str = ""


@dataclass
class Paragraph:
    text: str
    #: The name of a figure, and the frames in it that the text speaks of.
    chart: str = ""
    moments: list[Moment] = field(default_factory=list)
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
class Lead:
    """One of the few things that the first screen says."""

    title: str
    #: Whom it concerns, and what to do or to beware of.
    text: str
    advice: str
    #: The words of the link to its evidence.
    link: str
    anchor: str


@dataclass
class Leads:
    items: list[Lead]
    kind: str = "leads"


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
class Details:
    """What a row of flows opens to in the HTML."""

    sentences: list[str]
    #: Each cause's name, time in words, share and colour.
    times: list[tuple[str, str, float, str]]
    #: Words, and the text to copy that follows them.
    commands: list[tuple[str, str]]


@dataclass
class Browsing:
    """Makes a long table sort, filter and scroll in the HTML, and cuts it short in the PDF."""

    #: The database's table that has all of the rows, and how many those are.
    source: str
    total: int
    #: How many of the first rows the PDF has, or the places of those that it has. With none, the
    #: PDF leaves the table out.
    printed_rows: int | list[int]
    #: For each row, what its cells sort by; None for their text, or in a column of numbers last.
    #: With no keys, the table is whole and keeps its order.
    keys: list[Sequence[float | None]]
    #: For each row, the anchor that it links to, if any.
    anchors: list[str] = field(default_factory=list)
    #: Or the chart in which it points at a frame.
    chart: str = ""
    moments: list[Moment] = field(default_factory=list)
    details: list[Details] = field(default_factory=list)
    #: For each row of claims: `holds`, `depends`, `fails` or `untested`.
    verdicts: list[str] = field(default_factory=list)


@dataclass
class Table:
    caption: str
    columns: list[Column]
    #: A cell's second line is an aside to its first.
    rows: list[Sequence[str]]
    browsing: Browsing | None = None
    kind: str = "table"


@dataclass
class Plot:
    """How to draw a figure. Nothing is drawn until it is asked for."""

    draw: "Callable[[matplotlib.figure.Figure], object]"
    #: `style.panels` and the legends add to it.
    height_inches: float = 0.2
    #: By default they are read from what was drawn.
    numbers: "pd.DataFrame | None" = None
    #: The kind of data that it shows, such as `lab`, if nothing that is drawn says so. The
    #: note takes the place of the figure's `supxlabel`.
    origin: str = ""
    #: Its panels lie one above the other, with their labels in line.
    is_stacked: bool = False


@dataclass
class Figure:
    #: The file's name in figures/, without its ending.
    name: str
    caption: str
    plot: Plot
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


Block = (
    Heading
    | Paragraph
    | Leads
    | Findings
    | Facts
    | Table
    | Figure
    | Equation
    | Listing
    | References
)


@dataclass
class Document:
    title: str
    subtitle: str
    blocks: list[Block] = field(default_factory=list)
    figure_width_inches: float = 7.0
    #: Whether its figures are in figures/ too.
    has_files: bool = True

    @property
    def figures(self) -> list[Figure]:
        return [block for block in self.blocks if isinstance(block, Figure)]

    def as_json(self) -> str:
        """For the templates."""

        def plain(value: object) -> object:
            return None if isinstance(value, Plot) else vars(value)

        return json.dumps(self, default=plain, allow_nan=False)


def numbers(*titles: str) -> list[Column]:
    return [Column(title, is_number=True) for title in titles]


def left_out(shown: int, total: int, table: str) -> str:
    """A caption's last sentence, if there are more rows than it shows."""
    if shown >= total:
        return ""
    return f" {shown:,} of {total:,} are shown; the {table} table has them all."
