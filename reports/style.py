"""What the figures' drawing shares: their panels, legends, labels and axes."""

import math
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

#: The text size in points at which the least widths of panels are given.
USUAL_SIZE_PT = 8.64
_LONGEST_NAME = 26


def room_inches(figure: Figure) -> float:
    """Its width, as that of a figure that would hold as much of the usual text."""
    return float(figure.get_figwidth() * USUAL_SIZE_PT / rcParams["font.size"])


def panels(
    figure: Figure, count: int, least_inches: float, row_inches: float, **sharing: bool
) -> list[Axes]:
    """As many side by side as fit, in rows that each make the figure `row_inches` taller."""
    rows = math.ceil(count / max(1, int(room_inches(figure) / least_inches)))
    columns = math.ceil(count / rows)
    figure.set_figheight(figure.get_figheight() + rows * row_inches)
    made = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)  # type: ignore[call-overload]
    for number in range(count, len(made)):
        made[number].remove()
        made[number - columns].tick_params(labelbottom=True)
    return made[:count]


def label_edges(made: list[Axes]) -> None:
    """Of `panels` with the same axes, only those at the left and the bottom keep their labels."""
    columns = made[0].get_gridspec().ncols  # type: ignore[union-attr]
    for number, axes in enumerate(made):
        axes.xaxis.label.set_visible(number + columns >= len(made))
        axes.yaxis.label.set_visible(number % columns == 0)


def legend(figure: Figure, entries: Mapping[str, Artist] | None = None, **look: Any) -> Legend:
    """Above the figure, which grows by its height. By default, of all that has a label."""
    if entries is None:
        pairs = (axes.get_legend_handles_labels() for axes in figure.axes)
        entries = {name: each for pair in pairs for each, name in zip(*pair, strict=True)}
    longest = round(14 * room_inches(figure))
    names = [textwrap.fill(name, longest) for name in entries]
    look = {"loc": "outside upper center", "columnspacing": 1.2, "handletextpad": 0.5, **look}
    return fitted_legend(
        figure,
        lambda columns: figure.legend([*entries.values()], names, ncols=columns, **look),
        len(names),
        figure.get_figwidth() - 0.1,
    )


def fitted_legend(
    figure: Figure, make: Callable[[int], Legend], entries: int, most_inches: float
) -> Legend:
    """In as few rows as fit. `make` takes the number of columns."""
    for columns in dict.fromkeys(math.ceil(entries / rows) for rows in range(1, entries + 1)):
        made = make(columns)
        width, height = (pixels / figure.dpi for pixels in made.get_window_extent().size)
        if width <= most_inches or columns == 1:
            break
        made.remove()
    figure.set_figheight(figure.get_figheight() + height)
    return made


def as_label(name: str, longest: int = _LONGEST_NAME) -> str:
    """The user's text on one short line, of which matplotlib reads none as a formula."""
    flat = " ".join(name.split())
    half = longest // 2
    short = flat if len(flat) <= longest else f"{flat[: half - 1]}…{flat[-half:]}"
    return short.replace("$", r"\$")


def log_ticks(axis: Axis, span: float) -> None:
    """Label a logarithmic axis in plain numbers. `span` is its top over its bottom."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(FuncFormatter(lambda _value, _: ""))


def log_axis(axes: Axes, which: str, low: float, high: float, most_ticks: int = 4) -> None:
    """For a small panel. It reaches a little past `low` and `high`, and over a factor of ten."""
    margin = max(1.3, math.sqrt(10 * low / high))
    axes.set(**{f"{which}scale": "log", f"{which}lim": (low / margin, high * margin)})
    axis, span = axes.xaxis if which == "x" else axes.yaxis, high / low * margin**2
    first, last = math.floor(math.log10(low / margin)), math.ceil(math.log10(high * margin))
    steps = (1, 2, 5) if span < 15 else (1, 3) if span < 10 ** (most_ticks / 2) else (1,)
    ticks = [step * 10.0**power for power in range(first, last + 1) for step in steps]
    ticks = [tick for tick in ticks if low / margin <= tick <= high * margin]
    labels = [f"{tick:,.10f}".rstrip("0").rstrip(".") for tick in ticks]
    if which == "x":
        most_ticks = max(2, min(most_ticks, 4 * most_ticks // (max(map(len, labels)) + 1)))
    step = math.ceil(len(ticks) / most_ticks)
    axis.set_ticks(ticks[::step], labels[::step])
    axis.set_minor_locator(NullLocator())
