"""The figures of many flows together: their limits, the models, the groups and the sweeps."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter

from flowfit.reports.style import BLUE, COLOURS, GREY, INK, LIMIT_COLOURS, MARKERS, log_ticks
from flowfit.reports.words import LIMIT_NAMES, MODELS, ORIGINS

_ORIGIN_LOOKS: dict[str, dict[str, Any]] = {
    origin: {"color": colour, "marker": marker}
    for origin, colour, marker in zip(ORIGINS, COLOURS, MARKERS, strict=False)
}
_LONGEST_NAME = 24


def limit_shares(figure: Figure, totals: pd.DataFrame) -> None:
    """A bar for the data and one for the flows of each origin. `totals` is as `limit_totals`."""
    axes = figure.subplots()
    origins = [origin for origin in ORIGINS if origin in set(totals["origin"])]
    shares = pd.DataFrame(
        {
            f"{origin}: {words}": rows[column] / rows[column].sum()
            for origin in origins
            for rows in [totals[totals["origin"] == origin].set_index("limited_by")]
            for column, words in (("unique_bytes", "data"), ("flows", "flows"))
        }
    ).fillna(0)
    left = pd.Series(0.0, shares.columns)
    for limit, colour in LIMIT_COLOURS.items():
        if limit in shares.index:
            part = shares.T[limit]
            axes.barh(shares.columns, part, 0.7, left, color=colour, label=LIMIT_NAMES[limit])
            left += part
    axes.set(xlim=(0, 1), xlabel="Share under each limit")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    axes.grid(visible=False, axis="y")
    figure.legend(loc="outside upper center", ncols=8, handlelength=1, columnspacing=1,
                  handletextpad=0.4, fontsize="small")  # fmt: skip


def grid(panels: int) -> tuple[int, int]:
    """Rows and columns."""
    rows = math.ceil(panels / 4)
    return rows, math.ceil(panels / rows)


def _panels(figure: Figure, count: int, **sharing: bool) -> list[Axes]:
    panels = list(figure.subplots(*grid(count), squeeze=False, **sharing).flat)  # type: ignore[call-overload]
    columns = grid(count)[1]
    for number in range(count, len(panels)):
        panels[number].remove()
        panels[number - columns].tick_params(labelbottom=True)
    return panels[:count]


def measured_against_predicted(figure: Figure, predictions: pd.DataFrame) -> None:
    """A panel for each model. The rates are in Mbit/s."""
    rates = predictions[["measured", "predicted"]]
    limits = (rates.min().min() / 2, rates.max().max() * 2)
    models = [model for model in MODELS if model in set(predictions["model"])]
    panels = _panels(figure, len(models), sharex=True, sharey=True)
    entries = {}
    for axes, model in zip(panels, models, strict=True):
        axes.plot(limits, limits, color=GREY, linestyle="--", linewidth=0.8)
        for origin, points in predictions[predictions["model"] == model].groupby("origin"):
            look = _ORIGIN_LOOKS[str(origin)]
            ends = (points["measured"], points["ci_low"], points["ci_high"])
            axes.vlines(*ends, color=look["color"], alpha=0.4, linewidth=0.9)
            size = 4 if len(points) < 60 else 2
            (entries[f"{origin} data"],) = axes.plot(
                points["measured"], points["predicted"], linestyle="", ms=size, mew=0, **look
            )
        axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits, title=MODELS[model])
        for axis in (axes.xaxis, axes.yaxis):
            log_ticks(axis, span := limits[1] / limits[0])
            axis.set_major_locator(LogLocator(subs=(1, 3) if span < 200 else (1,), numticks=6))
            axis.set_minor_locator(NullLocator())
    figure.supxlabel("Measured goodput (Mbit/s)", fontsize="medium")
    figure.supylabel("Predicted (Mbit/s)", fontsize="medium")
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=4)


def groups(
    figure: Figure, rows: pd.DataFrame, names: Sequence[str], metrics: Mapping[str, str]
) -> None:
    """A panel for each metric, and in it a row for each group. `metrics` has the axes' labels."""
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for axes, (metric, label) in zip(panels, metrics.items(), strict=True):
        shown = rows[rows["metric"] == metric]
        y = shown["value"].map(list(names).index)
        axes.hlines(y, shown["p10"], shown["p90"], BLUE, alpha=0.3, lw=1.5, label="10% to 90%")
        axes.hlines(y, shown["p25"], shown["p75"], BLUE, alpha=0.3, lw=9, label="quartiles")
        axes.hlines(y, shown["ci_low"], shown["ci_high"], INK, label="95% interval of the median")
        axes.plot(shown["median"], y, "o", color=INK, markersize=4, label="median")
        axes.set(xlabel=label, xlim=(0, 1.08 * axes.dataLim.xmax or 1))
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
    panels[0].set_yticks(range(len(names)), map(_short, names), parse_math=False)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)


def sweep(figure: Figure, cases: pd.DataFrame, key: str) -> None:
    """Mean goodput against `x`, with a line for each `series`. The rates are in Mbit/s."""
    axes = figure.subplots()
    is_number = cases["x"].dtype.kind in "if"
    names = list(dict.fromkeys(cases["x"]))
    for number, (name, rows) in enumerate(cases.groupby("series", sort=False)):
        rows = rows.sort_values("x") if is_number else rows
        # Points at one name are set apart, so that their intervals can be seen.
        aside = 0.08 * (number - (cases["series"].nunique() - 1) / 2)
        x = rows["x"] if is_number else rows["x"].map(names.index) + aside
        look = {"color": COLOURS[number], "marker": MARKERS[number], "markersize": 4}
        axes.plot(x, rows["mean"], ls="-" if is_number else "", label=f" {name}", **look)  # type: ignore[arg-type]
        axes.vlines(x, rows["ci_low"], rows["ci_high"], COLOURS[number], linewidth=0.9)
    if not is_number:
        turn = {"rotation": 30, "ha": "right"} if sum(map(len, map(_short, names))) > 70 else {}
        axes.set_xticks(range(len(names)), map(_short, names), parse_math=False, **turn)  # type: ignore[arg-type]
        axes.set_xlim(-0.5, len(names) - 0.5)
    elif min(names) > 0 and max(names) / min(names) >= 30:
        axes.set_xscale("log")
        log_ticks(axes.xaxis, max(names) / min(names))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.set(xlabel=key, ylabel="Goodput of a flow (Mbit/s)")
    axes.set_ylim(0, 1.08 * axes.dataLim.ymax or 1)
    if cases["series"].nunique() > 1:
        longest = cases["series"].str.len().max()
        legend = figure.legend(loc="outside upper center", ncols=max(1, 100 // (longest + 8)))
        for text in legend.get_texts():
            text.set(parse_math=False, text=textwrap.fill(text.get_text(), 95))


def _short(name: str) -> str:
    flat = " ".join(name.split())
    return flat if len(flat) <= _LONGEST_NAME else f"{flat[: _LONGEST_NAME - 1]}…"
