"""Draws any study's figure from its rows of `study_panels` and `study_points`.

Colour and marker tell the series' label. The line tells its origin: a model's is dashed.
"""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from flowfit.reports import colours, style
from flowfit.reports.colours import INK
from flowfit.reports.source import Row

#: With more points than this, markers shrink and intervals are a band.
_FEW_POINTS = 40
#: A logarithmic axis with no more places than this has a tick at each.
_FEW_PLACES = 8


def draw(
    figure: Figure, panels: Sequence[Row], points: pd.DataFrame, places: Mapping[str, int]
) -> None:
    """`places` has each `label` of the points, as from `colours.places`."""
    looks = {label: colours.at(places[label]) for label in points["label"].unique()}
    made = style.panels(figure, len(panels), 2.2, 2.2)
    columns = made[0].get_gridspec().ncols  # type: ignore[union-attr]
    characters = round(13 * style.room_inches(figure) / columns)
    for axes, panel in zip(made, panels, strict=True):
        _panel(axes, panel, points[points["panel"] == panel["panel"]], looks, characters)
    style.legend(figure, _legend(points, looks))


def _panel(
    axes: Axes, panel: Row, points: pd.DataFrame, looks: dict[str, Row], characters: int
) -> None:
    """`characters` fit across it."""
    categories = list(points["category"].dropna().unique())
    if categories:
        points = points.assign(x=points["category"].map(categories.index))
        width = max(8, characters // len(categories))
        names = [textwrap.fill(name, width, break_long_words=False) for name in categories]
        axes.set_xticks(range(len(categories)), names)
        axes.grid(visible=False, axis="x")
    groups = points.groupby(["label", "origin", "mark"], sort=False)
    bars = [key for key, _ in groups if key[2] == "bars"]
    for key, series in groups:
        label, origin, mark = map(str, key)
        x, y = series["x"].to_numpy(float), series["y"].to_numpy(float)
        colour = looks[label]["color"]
        if mark == "bars":
            step = 0.8 / len(bars)
            x = x + step * (bars.index(key) - (len(bars) - 1) / 2)
            axes.bar(x, y, 0.92 * step, **_bar(colour, origin))
        else:
            # A series may have several curves, each of which starts over from the left.
            gaps = np.flatnonzero(np.diff(x) < 0) + 1
            curves = np.insert([x, y], gaps, np.nan, axis=1)
            axes.plot(*curves, **_line(looks[label], origin, mark, len(x)))
        low, high = series["ci_low"].to_numpy(float), series["ci_high"].to_numpy(float)
        if len(x) > _FEW_POINTS or mark in ("line", "steps"):
            if np.isfinite(low).any():
                axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
        else:
            axes.vlines(x, low, high, color=INK if mark == "bars" else colour, linewidth=0.9)
    across = textwrap.fill(panel["x_label"] or "", characters)
    axes.set(xlabel=across, ylabel=panel["y_label"], title=panel["title"] or "")
    _scales(axes, panel, points, has_names=bool(categories))


def _scales(axes: Axes, panel: Row, points: pd.DataFrame, has_names: bool) -> None:
    if panel["y_is_log"] and (points["y"] > 0).any():
        axes.set_yscale("log")
        style.log_ticks(axes.yaxis, axes.get_ylim()[1] / axes.get_ylim()[0])
    elif points["y"].min() >= 0:
        axes.set_ylim(0, 1.06 * axes.dataLim.ymax or 1)
    if panel["x_is_log"] and (points["x"] > 0).any():
        axes.set_xscale("log")
        style.log_ticks(axes.xaxis, math.inf if _is_crowded(axes) else 1)
        places = points.loc[points["mark"] != "line", "x"].unique()
        if 1 < len(places) <= _FEW_PLACES and not _is_crowded(axes):
            axes.set_xticks(places)
            axes.xaxis.set_minor_locator(NullLocator())
    elif not has_names:
        is_whole = bool((points["x"] % 1 == 0).all())
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=is_whole, steps=[1, 2, 5, 10]))


def _is_crowded(axes: Axes) -> bool:
    left, right = axes.get_xlim()
    return bool(right / left > 300)


def _line(look: Row, origin: str, mark: str, count: int = 1) -> dict[str, Any]:
    return {
        "color": look["color"],
        "marker": look["marker"] if mark in ("points", "joined") else "",
        "markersize": 3.6 if count <= _FEW_POINTS else 1.2,
        "markerfacecolor": "white" if origin in ("paper", "model") else look["color"],
        "linestyle": "" if mark == "points" else {"model": "--", "paper": ":"}.get(origin, "-"),
        "drawstyle": "steps-post" if mark == "steps" else "default",
        "linewidth": 1.1 if count <= 10 * _FEW_POINTS else 0.7,
    }


def _bar(colour: str, origin: str) -> dict[str, Any]:
    hatch = {"model": "////", "paper": "...."}.get(origin)
    return {"facecolor": "white" if hatch else colour, "edgecolor": colour, "hatch": hatch}


def _legend(points: pd.DataFrame, looks: dict[str, Row]) -> dict[str, Artist]:
    def handle(look: Row, origin: str, mark: str) -> Artist:
        if mark == "bars":
            return Patch(**_bar(look["color"], origin))
        return Line2D([], [], **_line(look, origin, mark))

    kinds = points[["label", "origin", "mark"]].drop_duplicates(["label", "origin"])
    rows = [(str(label), str(origin), str(mark)) for label, origin, mark in kinds.to_numpy()]
    if len(rows) > 2 and kinds["origin"].nunique() == 1:
        heading: dict[str, Artist] = {f"{rows[0][1].capitalize()}:": Line2D([], [], linestyle="")}
        return heading | {label: handle(looks[label], *rest) for label, *rest in rows}
    if not kinds["label"].duplicated().any():
        return {
            label if origin in label else f"{label} ({origin})": handle(looks[label], origin, mark)
            for label, origin, mark in rows
        }
    # Labels and origins are explained apart, since most labels come with several origins.
    rows.sort(key=lambda row: row[1] in ("model", "paper"))
    entries: dict[str, Artist] = {}
    for label in looks:
        entries[label] = handle(looks[label], *next(row[1:] for row in rows if row[0] == label))
    for _, origin, mark in rows:
        entries.setdefault(origin, handle({"color": INK, "marker": "o"}, origin, mark))
    return entries
