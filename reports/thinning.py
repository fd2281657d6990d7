"""Cuts a long flow down to what a page can show, and keeps its peaks and events."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from flowfit.reports.source import Row

MOST_ROUNDS = 3000
GOODPUT_BINS = 200
#: More rounds or events than this are thinned by the database first, to so many slices of time.
MOST_READ, READ_SLICES = 100_000, 20_000
#: The first events of each kind are listed on the page, and always read.
FIRST_EVENTS = 200


def sources(flow: Row, round_count: int, event_count: int) -> tuple[str, str]:
    """SQL for a flow's rounds and its events, few enough to hold in memory."""
    first_ns, own = flow["first_time_ns"], f"where flow_id = {flow['flow_id']}"
    step_ns = 1 + (flow["last_time_ns"] - first_ns) // READ_SLICES
    # A slice is one round with all of its data: in turn its peak and trough of cwnd and of RTT.
    merged = f"""(
        select flow_id, min(start_time_ns) as start_time_ns, max(end_time_ns) as end_time_ns,
            sum(delivered_bytes)::bigint as delivered_bytes,
            unnest(arg_max(drawn, (key, start_time_ns)))
        from (
            select *, abs(start_time_ns - {first_ns}) // {step_ns} as slice,
                [cwnd_segments, -cwnd_segments, rtt_s, -rtt_s][1 + slice % 4] as extreme,
                coalesce(extreme, '-inf') as key,
                struct_pack(
                    cwnd_segments, cwnd_is_lower_bound, cwnd_is_interpolated, rtt_s, limited_by
                ) as drawn
            from rounds {own}
        ) group by flow_id, slice
    )"""
    spread = f"""(
        from events {own} and (
            frame in (select min(frame) from events {own} group by kind, time_ns // {step_ns})
            or frame in (select unnest(min(frame, {FIRST_EVENTS})) from events {own} group by kind)
            or frame in (select frame from segments {own})
        )
    )"""
    return (
        merged if round_count > MOST_READ else "rounds",
        spread if event_count > MOST_READ else "events",
    )


def rounds(rows: pd.DataFrame) -> pd.DataFrame:
    """At most MOST_ROUNDS rounds, among them the peaks and troughs of cwnd and RTT."""
    if len(rows) <= MOST_ROUNDS:
        return rows
    values = rows[["cwnd_segments", "rtt_s"]].astype(float)
    slices = np.arange(len(rows)) * (MOST_ROUNDS // 4) // len(rows)
    peaks = values.fillna(-np.inf).groupby(slices).idxmax()
    troughs = values.fillna(np.inf).groupby(slices).idxmin()
    kept = rows.loc[np.unique([peaks, troughs])].copy()
    # Each stands for the rounds that were left out after it.
    kept["end_s"] = rows["end_s"].shift(1)[kept.index].shift(-1).fillna(rows["end_s"].max())
    return kept


def events(rows: pd.DataFrame, slices: int) -> pd.DataFrame:
    """All of them, or if there are more than `slices`, the first in each slice of the time."""
    if len(rows) <= slices:
        return rows
    return rows[~pd.cut(rows["time_s"], slices, labels=False).duplicated()]


def goodput(rows: pd.DataFrame) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Bin edges and bits a second, in bins of a few rounds or more, which evens out bursts."""
    count = max(1, min(GOODPUT_BINS, len(rows) // 3))
    edges = np.linspace(rows["time_s"].min(), rows["end_s"].max(), count + 1)
    delivered = rows["delivered_bytes"].cumsum()
    times = np.column_stack([rows["time_s"], rows["end_s"]]).ravel()
    totals = np.column_stack([delivered - rows["delivered_bytes"], delivered]).ravel()
    return edges, 8 * np.diff(np.interp(edges, times, totals)) / np.diff(edges)


def limits(rows: pd.DataFrame, slices: int) -> pd.DataFrame:
    """The spans under one limit, with pauses as in the table `limits`.

    If there are more than `slices`, each slice of the time has the limit of its middle.
    """
    pauses = rows.assign(time_s=rows["end_s"], end_s=rows["time_s"].shift(-1))
    waits_for = rows["limited_by"].where(rows["limited_by"] == "receiver_window", "application")
    spans = pd.concat([rows, pauses.assign(limited_by=waits_for)])
    spans = spans[spans["end_s"] > spans["time_s"]].sort_values("time_s", ignore_index=True)
    joined = _joined(spans.fillna({"limited_by": "unknown"}))
    if len(joined) <= slices:
        return joined
    edges = np.linspace(joined["time_s"].min(), joined["end_s"].max(), slices + 1)
    places = np.searchsorted(joined["time_s"], (edges[:-1] + edges[1:]) / 2) - 1
    names = joined["limited_by"].to_numpy()[places]
    return _joined(pd.DataFrame({"time_s": edges[:-1], "end_s": edges[1:], "limited_by": names}))


def _joined(spans: pd.DataFrame) -> pd.DataFrame:
    runs = spans.groupby(spans["limited_by"].ne(spans["limited_by"].shift()).cumsum().to_numpy())
    return runs.agg({"time_s": "first", "end_s": "last", "limited_by": "first"})
