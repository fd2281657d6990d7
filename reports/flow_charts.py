"""One flow over time: its packets, cwnd, RTT, goodput and limit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowfit.reports import thinning
from flowfit.reports.charts import Chart, Panel, Series
from flowfit.reports.colours import (
    BLUE,
    GREEN,
    GREY,
    INK,
    LIMIT_COLOURS,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
)
from flowfit.reports.content import Moment
from flowfit.reports.source import Row, Source
from flowfit.reports.words import LIMIT_NAMES

TIME_LABEL = "Time since the flow's first packet (s)"
#: With fewer rounds there is no course over time to draw.
FEWEST_ROUNDS = 4
#: Of the events of one kind, if there are more, one is drawn for each such slice of the time.
SLICES = 1500
EVENT_NAMES = {
    "retransmission": "retransmission",
    "spurious_retransmission": "spurious retransmission",
    "reordered": "late arrival",
    "fast_recovery": "fast recovery",
    "timeout_recovery": "timeout",
    "ecn_reduction": "ECN response",
    "zero_window": "zero window",
    "capture_drop": "missed by the capture",
    "capture_duplicate": "recorded twice",
    "keep_alive": "keep-alive",
    "window_probe": "window probe",
    "unknown": "unexplained",
}
#: The events that the time-sequence graph shows, with the rarest last and so on top.
_EVENTS = {
    "reordered": (BLUE, "circle"),
    "capture_drop": (GREY, "square"),
    "zero_window": (ORANGE, "triangle-down"),
    "retransmission": (VERMILION, "x"),
    "spurious_retransmission": (INK, "diamond"),
}
_REDUCTIONS = {
    "fast": ("fast recovery", VERMILION, "triangle-down"),
    "timeout": ("timeout", PURPLE, "x"),
    "ecn": ("ECN response", GREEN, "diamond"),
}


@dataclass
class History:
    """A flow's rows of these tables, each with `time_s`. Very many are thinned as they are read."""

    flow: Row
    segments: pd.DataFrame
    events: pd.DataFrame
    rounds: pd.DataFrame
    reductions: pd.DataFrame
    #: Of all its events, by kind.
    event_counts: dict[str, int]

    @classmethod
    def read(cls, source: Source, flow: Row) -> "History":
        def timed(rows: str, time: str = "time_ns", more: str = "") -> pd.DataFrame:
            return source.frame(
                f"""select ({time} - $2) / 1e9 as time_s, * exclude (flow_id) {more}
                from {rows} where flow_id = $1 order by all""",
                flow["flow_id"],
                flow["first_time_ns"],
            )

        own = "where flow_id = ?"
        kinds = source.rows(
            f"select kind, count(*) as n from events {own} group by 1 order by 1", flow["flow_id"]
        )
        counts = {row["kind"]: row["n"] for row in kinds}
        round_count = source.row(f"select count(*) as n from rounds {own}", flow["flow_id"])["n"]
        rounds, events = thinning.sources(flow, round_count, sum(counts.values()))
        return cls(
            flow,
            timed("segments"),
            timed(events),
            timed(rounds, "start_time_ns", ", (end_time_ns - $2) / 1e9 as end_s"),
            timed("reductions"),
            counts,
        )

    @property
    def reach_s(self) -> float:
        """How much time is shown on each side of an event."""
        return float(3 * (self.flow["rtt_median_s"] or self.flow["rtt_min_s"] or 0.05))

    def moments(self, frames: Iterable[int]) -> list[Moment]:
        """Of those frames whose time is known."""
        timed = (rows[["frame", "time_s"]] for rows in (self.segments, self.events))
        times_s = {
            frame: time_s for rows in timed for frame, time_s in rows.itertuples(index=False)
        }
        return [Moment(frame, times_s[frame], self.reach_s) for frame in frames if frame in times_s]

    @property
    def has_rounds(self) -> bool:
        lasts = self.rounds["end_s"].max() > self.rounds["time_s"].min()
        return bool(len(self.rounds) >= FEWEST_ROUNDS and lasts)

    @property
    def drawn_packets(self) -> int:
        return int((self.segments["kind"] == "data").sum())

    @property
    def are_events_thinned(self) -> bool:
        return any(self.event_counts.get(kind, 0) > SLICES for kind in _EVENTS)


def whole(history: History) -> Chart | None:
    """None if there is too little to draw."""
    panels = []
    if history.drawn_packets > 1:
        panels.append(_sequence(history.segments, history.events, height_inches=2.0))
    if history.has_rounds:
        rounds = thinning.rounds(history.rounds)
        rtts = Series("RTT", "levels", BLUE, _levels(rounds, 1000 * rounds["rtt_s"]))
        panels += [
            _window(rounds, history.reductions),
            Panel("RTT", "ms", [rtts], 0.7, has_legend=False),
            _goodput(history),
            _limits(history.rounds),
        ]
    # Keep-alives or a late FIN may follow long after the data, and are left off.
    data = history.segments[history.segments["kind"] == "data"]["time_s"]
    times = pd.concat([data, history.rounds["time_s"], history.rounds["end_s"]])
    if not panels or not times.max() > times.min():
        return None
    margin = 0.01 * (times.max() - times.min())
    return Chart(
        panels, (times.min() - margin, times.max() + margin), TIME_LABEL, history.flow["origin"]
    )


def close_up(history: History) -> Chart | None:
    """Every packet of the middle one of the flow's close-ups, unless it is most of the flow."""
    numbers = history.segments.loc[history.segments["kind"] == "data", "close_up"].dropna().unique()
    if not len(numbers):
        return None
    segments = history.segments[history.segments["close_up"].isin([numbers[len(numbers) // 2]])]
    start, end = segments["time_s"].min(), segments["time_s"].max()
    if (
        not 3 <= (segments["kind"] == "data").sum() < history.flow["data_packets"] / 2
        or start == end
    ):
        return None
    events = history.events[history.events["time_s"].between(start, end)]
    panel = _sequence(segments, events, height_inches=2.0, is_close=True)
    top = panel.limits[1]
    panel.series = [series for series in panel.series if series.rows["value"].min() <= top]
    marks = (series.rows for series in panel.series if series.mark == "points")
    firsts = [rows.dropna(subset="value").iloc[0] for rows in marks]
    panel.callouts = [
        (f"frame {row['frame']}", row["time_s"], row["value"])
        for row in sorted(firsts, key=lambda row: -row["value"])
    ]
    margin = 0.02 * (end - start)
    return Chart([panel], (start - margin, end + margin), TIME_LABEL, history.flow["origin"])


def _sequence(
    segments: pd.DataFrame, events: pd.DataFrame, height_inches: float, is_close: bool = False
) -> Panel:
    top = segments["offset_bytes"].max()
    scale, unit = (1e6, "MB") if top >= 1e6 else (1e3, "kB")

    def placed(rows: pd.DataFrame) -> pd.DataFrame:
        start = rows["offset_bytes"].astype(float) / scale
        end = start + rows["length_bytes"].astype(float) / scale
        return rows.filter(["time_s", "frame"]).assign(value=start, end_value=end)

    data, acks, sacks = (placed(segments[segments["kind"] == k]) for k in ("data", "ack", "sack"))
    edge = acks.assign(value=acks["end_value"]).drop(columns="end_value")
    series = [
        Series("data", "ranges", INK, data, width=0.9 if is_close else 0.7),
        Series("acknowledged", "steps", GREEN, acks.drop(columns="end_value"), width=0.9),
        Series("receiver's window", "steps", ORANGE, edge, width=0.9, may_overflow=True),
        Series("SACK block", "ranges", SKY, sacks, width=0.9),
    ]
    for kind, (colour, symbol) in _EVENTS.items():
        rows = thinning.events(events[events["kind"] == kind], SLICES)
        value = placed(rows)["value"]
        if len(acks):
            value = value.fillna(
                pd.Series(np.interp(rows["time_s"], acks["time_s"], acks["value"]), rows.index)
            )
        points = rows.filter(["time_s", "frame"]).assign(value=value, note=rows["evidence"])
        series.append(Series(EVENT_NAMES[kind], "points", colour, points, symbol))
    return Panel("Stream offset", unit, series, height_inches, starts_at_zero=False)


def _levels(rounds: pd.DataFrame, values: "pd.Series[float]") -> pd.DataFrame:
    return rounds[["time_s", "end_s"]].assign(value=values.astype(float).round(3))


def window_series(rounds: pd.DataFrame) -> list[Series]:
    """The estimate of cwnd, in a colour for each way in which it is known."""
    hidden = rounds["cwnd_is_lower_bound"].astype(bool)
    drawn = rounds["cwnd_is_interpolated"].astype(bool) & ~hidden
    kinds = {
        "estimate": (~hidden & ~drawn, BLUE),
        "lower bound": (hidden, ORANGE),
        "interpolated": (drawn, GREY),
    }
    return [
        Series(name, "levels", colour, _levels(rounds, rounds["cwnd_segments"])[kind])
        for name, (kind, colour) in kinds.items()
    ]


def _window(rounds: pd.DataFrame, reductions: pd.DataFrame) -> Panel:
    series = window_series(rounds)
    for cause, (name, colour, symbol) in _REDUCTIONS.items():
        rows = thinning.events(reductions[reductions["cause"] == cause], SLICES)
        points = rows[["time_s", "frame"]].assign(value=rows["cwnd_before_segments"].astype(float))
        series.append(Series(name, "points", colour, points, symbol))
    return Panel("cwnd", "segments", series, 1.1)


def _goodput(history: History) -> Panel:
    edges, rates = thinning.goodput(history.rounds)
    scale, unit = (1e6, "Mbit/s") if rates.max() >= 1e6 else (1e3, "kbit/s")
    bins = pd.DataFrame({"time_s": edges[:-1], "end_s": edges[1:], "value": rates / scale})
    mean = (history.flow["goodput_bps"] or np.nan) / scale
    series = [
        Series("goodput", "levels", BLUE, bins),
        Series("mean", "dashes", GREY, pd.DataFrame({"time_s": edges[[0, -1]], "value": mean})),
    ]
    return Panel("Goodput", unit, series, 0.7, has_legend=False)


def _limits(rounds: pd.DataFrame) -> Panel:
    spans = thinning.limits(rounds, SLICES)
    series = [
        Series(LIMIT_NAMES[limit], "bands", colour, spans[spans["limited_by"] == limit])
        for limit, colour in LIMIT_COLOURS.items()
    ]
    return Panel("Limit", "", series, 0.2)
