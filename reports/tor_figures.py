"""The figures of Tor's relays and paths. No text of the user's goes into one."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator, PercentFormatter

from flowfit.reports import style
from flowfit.reports.colours import BLUE, GREEN, GREY, INK, PURPLE, VERMILION

SELECTIONS = {"uniform": "uniform", "paper": "Tor's 2007 rule", "today": "Tor's current rule"}
REMEDIES = {
    "none": "no remedy",
    "top": "only the top relays",
    "fast_class": "fast class",
    "slow_class": "slow class",
    "matched_middle": "matched middle",
}
_COLOURS = {"uniform": VERMILION, "paper": GREEN, "today": BLUE}
_MARKERS = {"none": "o", "top": ".", "fast_class": "^", "slow_class": "v", "matched_middle": "s"}
_CURVE_POINTS = 300
_ROW_INCHES = 2.3


def relays_and_bounds(
    figure: Figure, relays: "pd.Series[float]", percentiles: pd.DataFrame, unit: str
) -> None:
    """How bandwidth is spread over the relays, and over the slowest relays of paths of three."""
    left, right = style.panels(figure, 2, 2.6, _ROW_INCHES, sharex=True, sharey=True)
    values = np.sort(relays.to_numpy(float))
    limits = np.geomspace(np.quantile(values[values > 0], 0.01), values[-1], _CURVE_POINTS)
    counts = np.searchsorted(values, limits, side="right")
    left.plot(limits, counts / len(values), color=GREY, label="of the relays")
    shares = np.append(0, values.cumsum())[counts] / values.sum()
    left.plot(limits, shares, color=PURPLE, label="of all bandwidth")
    for name, rows in _by_selection(percentiles[percentiles["bound"] > 0]):
        right.plot(rows["bound"], rows["percentile"] / 100, **_look(name))
    left.set(xlabel=f"Relay ({unit})", ylabel="Share at or below", ylim=(0, 1.02))
    right.set(xlabel=f"Slowest of three relays ({unit})")
    left.yaxis.set_major_formatter(PercentFormatter(1))
    logarithmic(left, "x", is_narrow=True)
    if limits[-1] > 50_000:
        left.xaxis.set_major_formatter(EngFormatter(sep=""))
    style.legend(figure)


def bound_against_length(figure: Figure, bounds: pd.DataFrame, unit: str) -> None:
    (axes,) = style.panels(figure, 1, 2.6, _ROW_INCHES)
    for name, rows in _by_selection(bounds):
        low = rows["p10_bound"].clip(lower=bounds["mean_bound"].min() / 30)
        axes.fill_between(
            rows["path_length"],
            low,
            rows["p90_bound"],
            color=_COLOURS[name],
            alpha=0.1,
            linewidth=0,
        )
        axes.plot(rows["path_length"], rows["mean_bound"], marker="o", **_look(name))
    axes.set(xlabel="Relays in the path", ylabel=f"Slowest relay ({unit})")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    logarithmic(axes, "y")
    style.legend(figure)


def frontier(figure: Figure, remedies: pd.DataFrame, unit: str) -> None:
    left, right = style.panels(figure, 2, 2.6, _ROW_INCHES, sharey=True)
    for axes, column in ((left, "entropy_bits"), (right, "both_ends_probability")):
        for name, rows in _by_selection(remedies):
            cuts = rows[rows["remedy"].isin(["none", "top"])].sort_values("relay_share")
            axes.plot(cuts[column], cuts["p50_throughput"], color=_COLOURS[name], linewidth=0.8)
            for remedy, points in rows.groupby("remedy"):
                marker = _MARKERS[str(remedy)]
                axes.plot(points[column], points["p50_throughput"], marker, color=_COLOURS[name])
    left.set(xlabel="Entropy of a path (bits)", ylabel=f"Median throughput ({unit})")
    left.set_ylim(bottom=0)
    right.set(xlabel="Chance that the adversary holds both ends")
    is_log = (remedies["both_ends_probability"] > 0).any()
    if is_log:
        logarithmic(right, "x")
    if not is_log or right.get_xlim()[1] / right.get_xlim()[0] < 10:
        right.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
        right.xaxis.set_minor_locator(NullLocator())
    right.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    rules = [Line2D([], [], **_look(name)) for name, _ in _by_selection(remedies)]
    kinds = [
        Line2D([], [], marker=marker, color=GREY, linestyle="", label=REMEDIES[remedy])
        for remedy, marker in _MARKERS.items()
    ]
    style.legend(figure, {str(line.get_label()): line for line in rules + kinds})


def trends(figure: Figure, counts: pd.DataFrame, bounds: pd.DataFrame, unit: str) -> None:
    left, right = style.panels(figure, 2, 2.6, _ROW_INCHES, sharex=True)
    marker = "o" if len(counts) <= 40 else ""
    for column, colour in (("relays", GREY), ("guards", PURPLE), ("exits", INK)):
        left.plot(counts["moment"], counts[column], marker=marker, ms=3, color=colour, label=column)
    for name, rows in _by_selection(bounds):
        right.plot(rows["moment"], rows["mean_bound"], marker=marker, ms=3, **_look(name))
    left.set(ylabel="Running relays")
    left.set_ylim(bottom=0)
    right.set(ylabel=f"Slowest of three ({unit})")
    left.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
    left.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    if len(bounds):
        logarithmic(right, "y")
    style.legend(figure)


def _by_selection(rows: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    parts = ((name, rows[rows["selection"] == name]) for name in SELECTIONS)
    return [(name, part) for name, part in parts if len(part)]


def _look(selection: str) -> dict[str, Any]:
    return {"color": _COLOURS[selection], "label": SELECTIONS[selection]}


def logarithmic(axes: Axes, which: str, is_narrow: bool = False) -> None:
    axes.set(**{f"{which}scale": "log"})
    low, high = axes.get_xlim() if which == "x" else axes.get_ylim()
    style.log_ticks(
        axes.xaxis if which == "x" else axes.yaxis, high / low * (10 if is_narrow else 1)
    )
