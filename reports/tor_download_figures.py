"""The figures of Tor's downloads, their forecasts, and the what-ifs."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from flowfit.reports import colours, style, tor_words
from flowfit.reports.colours import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY, VERMILION
from flowfit.reports.tor_figures import logarithmic
from flowfit.reports.words import ORIGIN_WORDS, Row

_PHASE_COLOURS = dict(
    zip(tor_words.PHASES, (PURPLE, VERMILION, ORANGE, GREEN, SKY, INK, BLUE), strict=True)
)
_ROW_INCHES, _BAR_INCHES, _AXIS_INCHES = 2.3, 0.24, 0.5
_LABEL_LENGTH = 30


def phases(figure: Figure, sets: Mapping[int, Row]) -> None:
    """A bar for each set, by its number."""
    (axes,) = style.panels(figure, 1, 2.6, _AXIS_INCHES + _BAR_INCHES * len(sets))
    names = [f"{number}. {_label(row)}" for number, row in sets.items()]
    left = np.zeros(len(sets))
    for column, name in tor_words.PHASES.items():
        if (shares := np.array([row[column] or 0 for row in sets.values()])).any():
            axes.barh(names, shares, left=left, color=_PHASE_COLOURS[column], label=name)
            left += shares
    axes.set(xlim=(0, 1), ylim=(len(sets) - 0.5, -0.5), xlabel="Share of the time")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(visible=False, axis="y")
    style.legend(figure)


def _label(row: Row) -> str:
    marks = [ORIGIN_WORDS[row["origin"]]] if row["origin"] else []
    marks += ["onion"] * (row["server"] == "onion")
    marks += [f"{row['hops']} hops"] if row["hops"] else []
    marks += [tor_words.size(row["size"])] if row["size"] else []
    return ", ".join([style.as_label(row["client"] or "unnamed", 22), *marks])


def forecasts(figure: Figure, rows: Sequence[Row]) -> None:
    """Rows of download_forecasts, each with a `name`."""
    height = _AXIS_INCHES + _BAR_INCHES * max(2, len(rows))
    left, right = style.panels(figure, 2, 1.5, height, sharey=True)
    places = np.arange(len(rows))
    low, middle, high = (np.array([row[f"p{share}_s"] for row in rows]) for share in (10, 50, 90))
    left.errorbar(middle, places, xerr=[middle - low, high - middle], fmt="o", color=BLUE)
    names = (
        f"{style.as_label(row['name'], 30)}, {tor_words.size(row['size_bytes'])}" for row in rows
    )
    left.set_yticks(places, list(names))
    left.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Time (s)")
    style.log_axis(left, "x", low.min(), high.max())
    right.axvline(0.8, color=GREY, linestyle="--", linewidth=0.8)
    right.plot(within := [row["coverage"] for row in rows], places, "o", color=VERMILION)
    right.set(xlim=(min(0.6, *within) - 0.03, 1.03), xlabel="Within the range")
    right.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def sources(figure: Figure, curves: Mapping[str, Sequence[Row]]) -> None:
    """A panel for each title. A curve has a `name`, `percentiles` and their `values`."""
    colour_of = colours.in_turn(
        dict.fromkeys(row["name"] for rows in curves.values() for row in rows)
    )
    panels = style.panels(figure, len(curves), 2.1, 1.9, sharey=True)
    for axes, (title, rows) in zip(panels, curves.items(), strict=True):
        scale, unit = (1e6, "Mbit/s") if rows[0]["is_rate"] else (1, "s")
        for row in rows:
            form = "o" if row["days"] else "--" if row["origin"] else "-"
            look: dict[str, Any] = {"color": colour_of[row["name"]], "ms": 3}
            values, shares = np.array(row["values"]) / scale, np.array(row["percentiles"]) / 100
            axes.plot(values, shares, form, label=style.as_label(row["name"], 44), **look)
        if shown := [value / scale for row in rows for value in row["values"] if value > 0]:
            style.log_axis(axes, "x", min(shown), max(shown))
        axes.set(xlabel=textwrap.fill(f"{title} ({unit})", _LABEL_LENGTH), ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylabel("Share at or below" if axes.get_subplotspec().is_first_col() else "")  # type: ignore[union-attr]
    style.legend(figure)


def what_ifs(figure: Figure, quantities: Mapping[str, Sequence[Row]]) -> None:
    """A panel for each title, from its rows of what_ifs."""
    every = [row for rows in quantities.values() for row in rows]
    changes, demands = (sorted({row[key] for row in every}) for key in ("what_if", "circuits"))
    height = _AXIS_INCHES + (0.15 + 0.1 * len(demands)) * max(2, len(changes))
    panels = style.panels(figure, len(quantities), 2.6, height, sharey=True)
    for axes, (title, rows) in zip(panels, quantities.items(), strict=True):
        axes.axvline(1, color=GREY, linestyle="--", linewidth=0.8)
        for place, circuits in enumerate(demands):
            own = [row for row in rows if row["circuits"] == circuits]
            low, ratio, high = (
                np.array([row[key] or row["ratio"] for row in own])
                for key in ("ci_low", "ratio", "ci_high")
            )
            places = [row["what_if"] + 0.7 * ((place + 0.5) / len(demands) - 0.5) for row in own]
            look: dict[str, Any] = {"linestyle": "", "ms": 4, **colours.at(place)}
            axes.errorbar(
                ratio,
                places,
                xerr=[ratio - low, high - ratio],
                label=f"{circuits:,} active",
                **look,
            )
        ends = [
            1,
            *(row[key] for row in rows for key in ("ci_low", "ratio", "ci_high") if row[key]),
        ]
        style.log_axis(axes, "x", min(ends), max(ends), most_ticks=5)
        axes.set(xlabel=title)
    panels[0].set_yticks(changes, [f"Change {number}" for number in changes])
    panels[0].set_ylim(changes[-1] + 0.5, changes[0] - 0.5)
    style.legend(figure)


def predicted(figure: Figure, groups: list[pd.DataFrame]) -> None:
    """A panel for each group, titled with its number in the table of fits."""
    import seaborn as sns

    panels = style.panels(figure, len(groups), 1.6, _ROW_INCHES)
    for number, (axes, rates) in enumerate(zip(panels, groups, strict=True), 1):
        limits = (rates.min().min() / 1.3, rates.max().max() * 1.3)
        axes.plot(limits, limits, color=GREY, linestyle="--", linewidth=0.8)
        size = 14 if len(rates) <= 100 else 4
        look: dict[str, Any] = {"s": size, "color": BLUE, "alpha": 0.6, "linewidth": 0}
        sns.scatterplot(rates, x="predicted", y="measured", ax=axes, **look)
        axes.set(xlim=limits, ylim=limits, xlabel="Predicted (Mbit/s)", ylabel="", box_aspect=1)
        axes.set_title(f"Set {number}" if len(groups) > 1 else "")
        logarithmic(axes, "x", is_narrow=True)
        logarithmic(axes, "y", is_narrow=True)
    panels[0].set_ylabel("Measured (Mbit/s)")
