"""A transfer's path as a diagram, and the one-way delay of its legs over time."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from flowfit.base import units
from flowfit.reports import style
from flowfit.reports.charts import Panel, Series
from flowfit.reports.colours import BLUE, GREEN, GREY, INK, PALE, VERMILION
from flowfit.reports.legs import Leg, Route
from flowfit.reports.words import CAUSES, Row

HEIGHT_INCHES = 1.9
#: The way from a host to a capture point that is not at it, in lengths of a leg.
_STUB = 0.45
_CHARACTERS_AN_INCH = 15
#: Most labels have no more characters.
_ONE_LINE = 24
_DRAWN = ("sent_segments", "lost_segments", "reordered_segments", "lost_acks", "delay_median_s")


def numbers(route: Route) -> pd.DataFrame:
    ways = [(leg.start, leg.end, leg.out) for leg in route.legs]
    ways += [(leg.end, leg.start, leg.back) for leg in route.legs if leg.back]
    rows = [(start, end, *(row[name] for name in _DRAWN)) for start, end, row in ways]
    return pd.DataFrame(rows, columns=["from", "to", *_DRAWN]).astype({"lost_acks": "Int64"})


def path(figure: Figure, route: Route, root: Row | None) -> None:
    """`root` is the root cause's row of `time_spent`."""
    axes, last = figure.subplots(), len(route.views) - 1
    ends = {"sender": (0, -1), "receiver": (last, 1)}
    stubs = {host: side for host, side in ends.items() if route.views[side[0]]["vantage"] != host}
    left, right = (_STUB * (host in stubs) + 0.12 * (1 + last) for host in ends)
    width = round(_CHARACTERS_AN_INCH * style.room_inches(figure) / (last + left + right))
    # Narrow labels take more lines.
    figure.set_figheight(figure.get_figheight() * max(1, _ONE_LINE / width))
    axes.set(xlim=(-left, last + right), ylim=(-1, 1))
    axes.axis("off")
    place = (root["upstream_flow_id"], root["downstream_flow_id"]) if root else (None, None)
    blamed = {route.names.get(each or -1) for each in place}
    cause = f"Root cause: {CAUSES[root['cause']]}" if root else ""
    for at, view in enumerate(route.views):
        name, host = route.names[view["flow_id"]], view["vantage"]
        is_host = host in ends and ends[host][0] == at
        axes.plot([at, at], [-0.3, 0.3], color=INK, lw=3, solid_capstyle="round")
        text = textwrap.fill(
            name, round(min(0.9, 0.24 * (1 + last)) * width), max_lines=2, placeholder="…"
        )
        _label(axes, at, -0.72, text + f"\nat the {host}" * is_host, INK, "center")
    for host, (at, sign) in stubs.items():
        is_blamed = blamed == {route.names[route.views[at]["flow_id"]], None}
        colour = VERMILION if is_blamed else GREY
        axes.plot([at + 0.04 * sign, at + _STUB * sign], [0, 0], ":", color=colour, lw=1.5)
        axes.plot(at + _STUB * sign, 0, "o", color=PALE, mec=GREY, ms=8)
        _label(axes, at + _STUB * sign, -0.2, host, GREY, "top")
        if is_blamed:
            _label(
                axes, at + _STUB * sign / 2, 0.4, textwrap.fill(cause, width // 2), colour, "bottom"
            )
    for at, leg in enumerate(route.legs):
        for way, row in ((1, leg.out), (-1, leg.back)):
            if row:
                is_blamed = place == (row["upstream_flow_id"], row["downstream_flow_id"])
                lines = (
                    [_losses(row), _delay(row)] if way > 0 else [f"{_losses(row)}, {_delay(row)}"]
                )
                _arrow(
                    axes,
                    at,
                    way,
                    [textwrap.fill(line, width) for line in [cause] * is_blamed + lines],
                    is_blamed,
                )


def _arrow(axes: Axes, at: int, way: int, lines: list[str], is_blamed: bool) -> None:
    colour = VERMILION if is_blamed else BLUE if way > 0 else GREY
    start, end = (at + 0.5 + sign * way * 0.47 for sign in (-1, 1))
    look = {"arrowstyle": "-|>", "color": colour, "lw": 2 if way > 0 or is_blamed else 1}
    axes.annotate("", (end, 0.12 * way), (start, 0.12 * way), arrowprops=look)
    text = "\n".join(lines[::way])
    _label(
        axes,
        at + 0.5,
        0.22 * way,
        text,
        INK if way > 0 and not is_blamed else colour,
        "bottom" if way > 0 else "top",
    )


def _label(axes: Axes, x: float, y: float, text: str, colour: str, side: str) -> None:
    label = axes.text(
        x, y, text, color=colour, ha="center", va=side, fontsize="small", parse_math=False
    )
    label.set_in_layout(False)


def _losses(row: Row) -> str:
    sent, lost, late = row["sent_segments"], row["lost_segments"], row["reordered_segments"]
    if sent < row["sent_acks"] and not lost:
        lost = row["lost_acks"]
        return (
            "ACKs"
            if lost is None
            else f"{units.percent(lost / row['sent_acks'])} of ACKs lost"
            if lost
            else "no ACK lost"
        )
    said = f"{units.percent(lost / sent)} lost" if lost else "no loss"
    return said + (f", {late:,} reordered" if late else "")


def _delay(row: Row) -> str:
    usual_s = row["delay_median_s"]
    return "delay not measured" if usual_s is None else f"median delay {units.duration(usual_s)}"


def delays(leg: Leg, out: pd.DataFrame, back: pd.DataFrame, losses: pd.DataFrame) -> Panel:
    """From its rows of `leg_delays` each way and of `leg_losses`, each with `time_s`."""

    def means(steps: pd.DataFrame) -> pd.DataFrame:
        """No line is drawn through a time in which nothing was sent."""
        starts = steps["time_s"]
        step_s, next_s = starts.diff().median(), starts.shift(-1)
        ends = next_s.where(next_s < starts + 2 * step_s, starts + step_s)
        return steps[["time_s"]].assign(end_s=ends, value=1e3 * steps["delay_mean_s"])

    tops = 1e3 * out["delay_max_s"].ffill().bfill().to_numpy(float)
    at = (np.searchsorted(out["time_s"], losses["time_s"], "right") - 1).clip(0)
    spans = out[["time_s"]].assign(
        value=1e3 * out["delay_min_s"], end_value=1e3 * out["delay_max_s"]
    )
    series = [
        Series("minimum to maximum", "ranges", PALE, spans, width=1.6),
        Series("mean", "levels", BLUE, means(out)),
        Series("mean on the way back", "levels", GREEN, means(back), width=0.8),
        Series(
            "lost", "points", VERMILION, losses[["time_s", "frame"]].assign(value=tops[at]), "x"
        ),
    ]
    return Panel(f"Delay, leg {leg.number}", "ms", series, 1.25)
