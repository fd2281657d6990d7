"""Plots over time. One description gives the figure, its CSV, and the data that the HTML zooms."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from flowfit.reports import style
from flowfit.reports.colours import GREY
from flowfit.reports.content import Figure, Plot

#: Each symbol by Plotly's name and by matplotlib's.
_SYMBOLS = {"circle": "o", "x": "X", "diamond": "D", "triangle-down": "v", "square": "s"}
_COLUMNS = ["time_s", "end_s", "value", "end_value", "frame", "note"]
#: With more points than this, their symbols shrink.
FEW_POINTS = 60
#: Each callout has a line of its own under the data, of this share of the panel.
CALLOUT_SHARE = 0.08
#: What the labels of the value axes take.
_MARGIN_INCHES = 0.85


@dataclass
class Series:
    """Its frame has `time_s` and `value`, and may have a `frame` and a `note` for each row.

    `levels` hold from `time_s` to `end_s`, and `bands` fill their panel between those. `steps`
    hold until the next. `ranges` reach from `value` up to `end_value`.
    """

    name: str
    mark: Literal["levels", "bands", "steps", "ranges", "points", "dashes"]
    colour: str
    rows: pd.DataFrame
    symbol: str = "circle"
    width: float = 1.1
    #: The axis need not reach all of its values.
    may_overflow: bool = False


@dataclass
class Panel:
    label: str
    unit: str
    series: list[Series]
    height_inches: float
    starts_at_zero: bool = True
    has_legend: bool = True
    #: Words that point at a time and a value, from the highest down.
    callouts: list[tuple[str, float, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.series = [series for series in self.series if _has_values(series)]

    @property
    def is_strip(self) -> bool:
        return all(series.mark == "bands" for series in self.series)

    @property
    def limits(self) -> tuple[float, float]:
        if self.is_strip:
            return 0, 1
        low, high = _extent([series for series in self.series if not series.may_overflow])
        _, top = _extent(self.series)
        high = top if top - high <= 0.6 * (high - low) else high
        low = 0 if self.starts_at_zero else low
        margin = 0.08 * ((high - low) or high or 1)
        room = 1.4 * CALLOUT_SHARE * len(self.callouts) * (high - low)
        return 0 if self.starts_at_zero else low - margin - room, high + margin


@dataclass
class Chart:
    panels: list[Panel]
    span_s: tuple[float, float]
    time_label: str
    origin: str

    def __post_init__(self) -> None:
        self.panels = [panel for panel in self.panels if panel.series]


def figure(name: str, chart: Chart, caption: str) -> Figure:
    heights = [panel.height_inches for panel in chart.panels]

    def draw(canvas: Canvas) -> None:
        grid = canvas.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)
        for axes, panel in zip(grid[:, 0], chart.panels, strict=True):
            _draw_panel(canvas, axes, panel, sum(chart.span_s) / 2)
        grid[-1, 0].set(xlabel=chart.time_label, xlim=chart.span_s)
        grid[-1, 0].ticklabel_format(axis="x", style="plain", useOffset=False)
        grid[-1, 0].locator_params(axis="x", nbins=round(1.2 * style.room_inches(canvas)))

    height = sum(heights) + 0.2 * len(heights) + 0.35
    return Figure(
        name,
        caption,
        Plot(draw, height, _numbers(chart), chart.origin, is_stacked=True),
        as_data(chart),
    )


def as_data(chart: Chart) -> dict[str, Any]:
    """For templates/charts.js."""

    def column(values: "pd.Series[Any]") -> list[Any]:
        rounded = values.round(6) if values.dtype.kind == "f" else values
        return list(rounded.to_numpy(object, na_value=None))  # type: ignore[call-overload]

    def series_data(series: Series) -> dict[str, Any]:
        columns = {name: column(series.rows[name]) for name in _COLUMNS if name in series.rows}
        return vars(series) | {"rows": columns}

    panels = [
        vars(panel)
        | {"series": list(map(series_data, panel.series))}
        | {"limits": panel.limits, "is_strip": panel.is_strip}
        for panel in chart.panels
    ]
    return vars(chart) | {"panels": panels}


def _has_values(series: Series) -> bool:
    return bool(series.rows["time_s" if series.mark == "bands" else "value"].notna().any())


def _extent(group: list[Series]) -> tuple[float, float]:
    columns = [series.rows.filter(["value", "end_value"]).to_numpy(float) for series in group]
    values = np.concatenate([[np.nan], *(column.ravel() for column in columns)])
    known = values[np.isfinite(values)]
    return (float(known.min()), float(known.max())) if len(known) else (0, 1)


def _numbers(chart: Chart) -> pd.DataFrame:
    parts = [
        series.rows.assign(panel=panel.label, unit=panel.unit, series=series.name)
        for panel in chart.panels
        for series in panel.series
    ]
    whole = pd.concat(parts).reindex(columns=["panel", "unit", "series", *_COLUMNS])
    drawn = whole["value"].notna() | (whole["unit"] == "")
    return whole[drawn].astype({"frame": "Int64"}).round(9)


def _draw_panel(canvas: Canvas, axes: Axes, panel: Panel, middle_s: float) -> None:
    for series in panel.series:
        _draw_series(axes, series)
    for number, (words, time_s, value) in enumerate(reversed(panel.callouts)):
        axes.annotate(
            words, (time_s, value), (time_s, CALLOUT_SHARE * (number + 0.6)),
            textcoords=("data", "axes fraction"), fontsize="small", va="center",
            ha="left" if time_s < middle_s else "right",
            arrowprops={"arrowstyle": "-", "color": GREY, "lw": 0.5, "shrinkB": 3},
        ).set_in_layout(False)  # fmt: skip
    axes.set(ylim=panel.limits, ylabel=f"{panel.label}\n({panel.unit})")
    axes.yaxis.set_major_locator(MaxNLocator(round(2 + 2 * panel.height_inches), steps=[1, 2, 5]))
    axes.ticklabel_format(axis="y", style="plain", useOffset=False)
    if panel.is_strip:
        axes.set(yticks=[], ylabel=panel.label)
        axes.grid(visible=False)
    if panel.has_legend:
        legend = style.fitted_legend(
            canvas,
            lambda columns: axes.legend(
                loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0,
                columnspacing=1, handlelength=1.2, handletextpad=0.4, fontsize="small",
                borderpad=0.2,
            ),
            len(panel.series),
            canvas.get_figwidth() * (1 - _MARGIN_INCHES / style.room_inches(canvas)),
        )  # fmt: skip
        for line in legend.get_lines():
            line.set(markersize=4, linewidth=1.6)


def _draw_series(axes: Axes, series: Series) -> None:
    rows = series.rows
    look: dict[str, Any] = {"color": series.colour, "label": series.name, "linewidth": series.width}
    start, gaps = rows["time_s"], np.full(len(rows), np.nan)
    match series.mark:
        case "bands":
            spans = list(zip(start, rows["end_s"] - start, strict=True))
            axes.broken_barh(spans, (0, 1), color=series.colour, label=series.name, linewidth=0)
        case "levels":
            goes_on = rows["value"].where(start.shift(-1) <= rows["end_s"])
            times = _woven(start, rows["end_s"], rows["end_s"])
            levels = _woven(rows["value"], rows["value"], goes_on)
            axes.plot(times, levels, solid_capstyle="projecting", **look)
        case "ranges":
            ends = _woven(rows["value"], rows["end_value"], gaps)
            axes.plot(_woven(start, start, gaps), ends, solid_capstyle="projecting", **look)
        case "steps":
            axes.step(start, rows["value"], where="post", **look)
        case "dashes":
            axes.plot(start, rows["value"], linestyle="--", **look)
        case "points":
            size = 4.5 if len(rows) < FEW_POINTS else 2.6
            axes.plot(start, rows["value"], _SYMBOLS[series.symbol], ms=size, mew=0, **look)


def _woven(*columns: Any) -> Any:
    return np.column_stack([np.asarray(column, float) for column in columns]).ravel()
