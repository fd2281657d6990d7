"""The figures of many flows together, drawn with seaborn.

It takes seconds to import, which a report with no figure can save.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from flowfit.reports import colours, style
from flowfit.reports.colours import CAUSE_COLOURS, LIMIT_COLOURS, ORIGIN_COLOURS
from flowfit.reports.words import CAUSES, LIMIT_NAMES

_WEIGHTINGS: dict[str, Any] = {"flows": "-", "bytes": "--"}
#: A part of a bar with less of the axis cannot be seen, and needs no place in the legend.
_THINNEST = 0.004
_BARS: dict[str, Any] = {"alpha": 1, "linewidth": 0, "legend": False}


def limit_shares(figure: Figure, totals: pd.DataFrame) -> None:
    """A bar for the data and one for the flows of each origin. `totals` is as `limit_totals`."""
    import seaborn as sns

    parts = totals.rename(columns={"unique_bytes": "bytes"}).melt(
        ["origin", "limited_by"], ["bytes", "flows"]
    )
    has_several = totals["origin"].nunique() > 1
    parts["bar"] = parts["origin"] + ": " + parts["variable"] if has_several else parts["variable"]
    limits = [limit for limit in LIMIT_COLOURS if limit in set(parts["limited_by"])]
    axes = figure.subplots()
    sns.histplot(
        parts.sort_values("bar"), y="bar", weights="value", hue="limited_by",
        hue_order=limits[::-1], palette=LIMIT_COLOURS, multiple="fill", shrink=0.7, ax=axes,
        **_BARS,
    )  # fmt: skip
    axes.set(xlim=(0, 1), xlabel="Share under each limit", ylabel="")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(visible=False, axis="y")
    _swatches(figure, {LIMIT_NAMES[limit]: LIMIT_COLOURS[limit] for limit in limits})


def distributions(figure: Figure, percentiles: pd.DataFrame, labels: Mapping[str, str]) -> None:
    """A panel for each metric of `labels`, from its rows of `distributions`."""
    import seaborn as sns

    panels = style.panels(figure, len(labels), 1.65, 1.6, sharey=True)
    for axes, (metric, label) in zip(panels, labels.items(), strict=True):
        own = percentiles[percentiles["metric"] == metric]
        for weighting, dashes in _WEIGHTINGS.items():
            sns.ecdfplot(
                own[own["weighting"] == weighting], x="value", hue="origin",
                palette=ORIGIN_COLOURS, linestyle=dashes, legend=False, ax=axes,
            )  # fmt: skip
        # Zeros lie off the axis, so a curve enters at their share.
        style.log_axis(axes, "x", own["value"][own["value"] > 0].min(), own["value"].max())
        axes.set(xlabel=label, ylabel="Share at or below", ylim=(0, 1.03))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.label.set_visible(axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
    has_several = percentiles["origin"].nunique() > 1
    entries: dict[str, Artist] = {
        f"{origin} data, " * has_several + f"by {weighting}": Line2D(
            [], [], color=colour, linestyle=dashes
        )
        for origin, colour in ORIGIN_COLOURS.items()
        for weighting, dashes in _WEIGHTINGS.items()
        if origin in set(percentiles["origin"])
    }
    style.legend(figure, entries)


def time_by_name(figure: Figure, times: pd.DataFrame, names: Sequence[str]) -> None:
    """A bar for each `name`, of its `duration_s` by `cause`."""
    axes = figure.subplots()
    _stacked(
        axes, times.assign(y=times["name"].map(names.index)), y="y", discrete=True, shrink=0.75
    )
    # The endings that all captures have would crowd out what tells them apart.
    short = [re.sub(r"\.pcap(ng)?(\.\w+)?$", "", name) for name in names]
    longest = min(40, round(7.5 * style.room_inches(figure)))
    axes.set_yticks(range(len(names)), [style.as_label(name, longest) for name in short])
    axes.set(xlabel="Connections' time (s)", ylabel="", ylim=(len(names) - 0.5, -0.5))
    axes.grid(visible=False, axis="y")
    _causes(figure, times)


def time_by_period(figure: Figure, times: pd.DataFrame) -> None:
    """A bar for each period, whose start is its `name`."""
    axes = figure.subplots()
    days = pd.Series(date2num(pd.to_datetime(times["name"])), times.index)  # type: ignore[no-untyped-call]
    starts = days.drop_duplicates().sort_values()
    # Periods with no connection have no row, so two that follow each other may be far apart.
    step = min(np.diff(starts).min(), np.ptp(starts) / 8)
    edges = sorted({*starts, *(starts + 0.85 * step)})
    _stacked(axes, times.assign(x=days), x="x", bins=edges)
    axes.set(xlabel="Start (UTC)", ylabel="Connections' time (s)")
    most_ticks = round(1.4 * style.room_inches(figure)) + 2
    locator = AutoDateLocator(minticks=2, maxticks=most_ticks)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.grid(visible=False, axis="x")
    _causes(figure, times)


def _stacked(axes: Axes, times: pd.DataFrame, **bins: Any) -> None:
    import seaborn as sns

    sns.histplot(
        times, weights="duration_s", hue="cause", hue_order=_causes_in(times)[::-1],
        palette=CAUSE_COLOURS, multiple="stack", ax=axes, **bins, **_BARS,
    )  # fmt: skip
    for bar in list(axes.patches):
        # seaborn draws every cause in every bin, and most of those bars are empty.
        if not all(bar.get_extents().size):
            bar.remove()


def _causes_in(times: pd.DataFrame) -> list[str]:
    return [cause for cause in CAUSE_COLOURS if cause in set(times["cause"])]


def _causes(figure: Figure, times: pd.DataFrame) -> None:
    longest_s = times.groupby("name")["duration_s"].sum().max()
    seen = _causes_in(times[times["duration_s"] >= _THINNEST * longest_s])
    _swatches(figure, {CAUSES[cause]: CAUSE_COLOURS[cause] for cause in seen})


def _swatches(figure: Figure, named: Mapping[str, str]) -> None:
    entries = {name: Patch(color=colour, linewidth=0) for name, colour in named.items()}
    style.legend(figure, entries, handlelength=1, fontsize="small")


def sweep(figure: Figure, cases: pd.DataFrame, key: str) -> None:
    """Mean goodput against `x`, with a line for each `series`. The rates are in Mbit/s."""
    import seaborn as sns

    axes = figure.subplots()
    is_number = cases["x"].dtype.kind in "if"
    names, entries = list(dict.fromkeys(cases["x"])), dict[str, Artist]()
    for number, (name, rows) in enumerate(cases.groupby("series", sort=False)):
        # Points at one name are set apart, so that their intervals can be seen.
        aside = 0.08 * (number - (cases["series"].nunique() - 1) / 2)
        x = rows["x"] if is_number else rows["x"].map(names.index) + aside
        look: dict[str, Any] = colours.at(number) | {"linestyle": "-" if is_number else ""}
        look |= {"markersize": 4, "markeredgewidth": 0}
        sns.lineplot(x=x, y=rows["mean"], errorbar=None, ax=axes, **look)
        axes.vlines(x, rows["ci_low"], rows["ci_high"], look["color"], linewidth=0.9)
        entries[style.as_label(str(name), 200)] = Line2D([], [], **look)
    if not is_number:
        labels = list(map(style.as_label, names))
        is_crowded = sum(map(len, labels)) > 10 * style.room_inches(figure)
        turn: dict[str, Any] = {"rotation": 30, "ha": "right"} if is_crowded else {}
        axes.set_xticks(range(len(names)), labels, **turn)
        axes.set_xlim(-0.5, len(names) - 0.5)
    elif min(names) > 0 and max(names) / min(names) >= 30:
        style.log_axis(axes, "x", min(names), max(names), round(style.room_inches(figure)))
    else:
        axes.xaxis.set_major_locator(
            MaxNLocator(int(style.room_inches(figure)), steps=[1, 2, 5, 10])
        )
        axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.set(xlabel=key, ylabel="Goodput of a flow (Mbit/s)")
    axes.set_ylim(0, 1.08 * axes.dataLim.ymax or 1)
    if len(entries) > 1:
        style.legend(figure, entries)
