"""Draws a `Plot` with the config's look, and saves it as SVG and PDF with its numbers as CSV."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import matplotlib as mpl
import matplotlib.style
import pandas as pd
import typst
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from flowfit.base import files, spreadsheet
from flowfit.reports import drawn_numbers
from flowfit.reports.colours import GREY
from flowfit.reports.content import Plot
from flowfit.reports.look import Look

_THEME = {
    "axes.edgecolor": "#9ca3af",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    # Ticks of no length, so that a style which gives them one shows them.
    **dict.fromkeys(("xtick.bottom", "ytick.left"), True),
    **{f"{axis}tick.{kind}.size": 0 for axis in "xy" for kind in ("major", "minor")},
    "font.sans-serif": ["DejaVu Sans", "Verdana", "sans-serif"],
}
#: No style changes these.
_SAVING = {
    # Text stays text, to search and to edit.
    "svg.fonttype": "none",
    "text.usetex": False,
    # It is then measured as wide as a viewer draws it.
    "text.hinting": "none",
    # The same data gives the same bytes.
    "svg.hashsalt": "flowfit",
    # A figure is as wide as was asked.
    "savefig.bbox": "standard",
}
_LARGER_TEXT = ("font.size", "axes.labelsize", "axes.titlesize", "legend.title_fontsize")
_SMALLER_TEXT = ("xtick.labelsize", "ytick.labelsize", "legend.fontsize")
_STAMP_INCHES = 0.1


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain one only once pyplot has drawn something."""
        self.savefig(picture := io.BytesIO(), format="png", dpi=130)
        return picture.getvalue()


def prepare() -> None:
    """Import what drawing needs, before it is shared out among processes."""
    import_module("seaborn")


def figure(plot: Plot, look: Look) -> Figure:
    with _styled(look):
        return _drawn(plot, look)[0]


def as_svg(plot: Plot, look: Look) -> tuple[str, pd.DataFrame]:
    """With its numbers."""
    with _styled(look):
        canvas, numbers = _drawn(plot, look)
        # Left to savefig, the layout would cost a whole drawing more.
        canvas.set_layout_engine(None)
        canvas.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
    return svg.getvalue(), numbers


def save(plot: Plot, look: Look, folder: Path, name: str) -> None:
    svg, table = as_svg(plot, look)
    files.write_text(folder / f"{name}.svg", svg)
    with files.replacing(folder / f"{name}.pdf") as draft:
        draft.write_bytes(_as_pdf(svg, look.width_inches))
    rows = table.astype(object).where(table.notna(), None).itertuples(index=False)
    with files.replacing(folder / f"{name}.csv") as draft, draft.open("w", encoding="utf-8") as csv:
        spreadsheet.write(csv, list(table.columns), [True] * table.shape[1], rows)


@contextmanager
def _styled(look: Look) -> Iterator[None]:
    """flowfit's theme, then the style, and then the font."""
    # It takes seconds to import, which a report with no figure can save.
    import seaborn as sns

    last: dict[Any, Any] = dict(_SAVING)
    if look.font:
        last["font.family"] = list(dict.fromkeys([look.font, "sans-serif"]))
    if size := look.font_size_pt:
        last |= dict.fromkeys(_LARGER_TEXT, size) | dict.fromkeys(_SMALLER_TEXT, 0.92 * size)
    with mpl.rc_context(), warnings.catch_warnings():
        # A group's name may be in a script that this font lacks. Another font then draws it.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        # seaborn 0.13 still passes arguments that matplotlib and pandas have deprecated.
        for category in (DeprecationWarning, PendingDeprecationWarning):
            warnings.filterwarnings("ignore", category=category, module="seaborn")
        sns.set_theme("paper", "whitegrid", font_scale=0.9, color_codes=False, rc=_THEME)
        matplotlib.style.use([*filter(None, [look.style]), last])
        yield


def _drawn(plot: Plot, look: Look) -> tuple[Figure, pd.DataFrame]:
    canvas = _Figure(figsize=(look.width_inches, plot.height_inches), layout="constrained")
    plot.draw(canvas)
    numbers = drawn_numbers.of(canvas) if plot.numbers is None else plot.numbers
    _letter(canvas)
    if plot.origin and look.origin == "figure":
        # In a corner, for when the figure is used without its caption.
        stamp: dict[str, Any] = {"x": 0.995, "ha": "right", "fontsize": "x-small", "color": GREY}
        canvas.supxlabel(f"{plot.origin} data", **stamp)
        canvas.set_figheight(canvas.get_figheight() + _STAMP_INCHES)
    canvas.set_layout_engine(layout := ConstrainedLayoutEngine())
    layout.execute(canvas)
    if plot.is_stacked:
        # Before the layout, each panel would measure the ticks of all the others, twice.
        canvas.align_ylabels()
    return canvas, numbers


def _letter(canvas: Figure) -> None:
    if len(canvas.axes) < 2:
        return
    for axes, letter in zip(canvas.axes, ascii_lowercase, strict=False):
        if title := axes.get_title():
            axes.title.set_text(f"({letter}) {title}")
        else:
            axes.annotate(
                f"({letter})", (0, 1), (-3, 4), "axes fraction", "offset points", ha="right"
            )


def _as_pdf(svg: str, width_inches: float) -> bytes:
    """Typst converts it in a tenth of the time in which matplotlib would draw it again."""
    page = (
        b"""#set document(date: none)
    #set page(width: auto, height: auto, margin: 0pt)
    #image(bytes(sys.inputs.svg), format: "svg", width: %fin)"""
        % width_inches
    )
    pdf = typst.Compiler(font_paths=_fonts(), sys_inputs={"svg": svg}).compile(page, format="pdf")
    assert isinstance(pdf, bytes), "only images come as one file a page"
    return pdf


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts(font_paths=[Path(mpl.get_data_path()) / "fonts/ttf"])
