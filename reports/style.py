"""The look that all figures share, and how they are saved."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import matplotlib as mpl
import pandas as pd
import typst
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, LogLocator

from flowfit.base import files, spreadsheet
from flowfit.reports import drawn_numbers

#: Okabe and Ito's colours, which readers with any colour vision can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7"
SKY, GREY, PALE, INK = "#56b4e9", "#6b7280", "#d1d5db", "#1f2937"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK)
MARKERS = "osD^vP<"
LIMIT_COLOURS = {
    "bottleneck": BLUE,
    "loss": VERMILION,
    "reordering": PURPLE,
    "receiver_window": ORANGE,
    "application": GREEN,
    "policer": INK,
    "slow_start": SKY,
    "unknown": PALE,
}
WIDTH_INCHES = 7.0

_SETTINGS = {
    "axes.edgecolor": "#9ca3af",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "sans-serif"],
    # Text stays text, to search and to edit.
    "svg.fonttype": "none",
    # The same data gives the same bytes.
    "svg.hashsalt": "flowfit",
}


@contextmanager
def drawing(
    folder: Path, name: str, height_inches: float, numbers: pd.DataFrame | None = None
) -> Iterator[Figure]:
    """Yield an empty figure, and afterwards save it as SVG and PDF, with its numbers as CSV.

    Without `numbers`, they are read from what was drawn.
    """
    # It takes seconds to import, which a report with no figure can save.
    import seaborn as sns

    with mpl.rc_context(), warnings.catch_warnings():
        # A group's name may be in a script that this font lacks. Another font then draws it.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        sns.set_theme("paper", "whitegrid", font_scale=0.9, rc=_SETTINGS)
        figure = Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
        yield figure
        # Left to savefig, the layout would cost a whole drawing more.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    files.write_text(folder / f"{name}.svg", svg.getvalue())
    with files.replacing(folder / f"{name}.pdf") as draft:
        draft.write_bytes(_as_pdf(svg.getvalue()))
    table = drawn_numbers.of(figure) if numbers is None else numbers
    rows = table.astype(object).where(table.notna(), None).itertuples(index=False)
    with files.replacing(folder / f"{name}.csv") as draft, draft.open("w", encoding="utf-8") as csv:
        spreadsheet.write(csv, list(table.columns), [True] * table.shape[1], rows)


def _as_pdf(svg: str) -> bytes:
    """Typst converts it in a tenth of the time in which matplotlib would draw it again."""
    page = (
        b"""#set document(date: none)
    #set page(width: auto, height: auto, margin: 0pt)
    #image(bytes(sys.inputs.svg), format: "svg", width: %fin)"""
        % WIDTH_INCHES
    )
    pdf = typst.Compiler(font_paths=_fonts(), sys_inputs={"svg": svg}).compile(page, format="pdf")
    assert isinstance(pdf, bytes), "only images come as one file a page"
    return pdf


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts(font_paths=[Path(mpl.get_data_path()) / "fonts/ttf"])


def stamp(figure: Figure, words: str) -> None:
    """Say in a corner what kind of data it shows, for when it is used without its caption."""
    figure.text(0.995, 0.004, words, ha="right", va="bottom", color=GREY, fontsize="x-small")


def log_ticks(axis: Axis, span: float) -> None:
    """Label a logarithmic axis in plain numbers. `span` is its top over its bottom."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(FuncFormatter(lambda _value, _: ""))
