"""The table `segments`: enough packets of the report's flows to draw their time-sequence graphs.

The engine reads their captures a second time, so that no other flow's packets cost anything.
"""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any

import polars as pl
from polars import col

from flowfit import _engine
from flowfit.analysis import store
from flowfit.collectors.files import Stored

#: Packets kept evenly over a flow, and over all flows. As many again go to the close-ups.
MOST_A_FLOW, MOST_IN_ALL = 3000, 30_000
CLOSE_UPS = 5
#: A close-up's length before and after its event, in round trips.
BEFORE, AFTER = 1.5, 2.0
#: The first of these groups that a flow has gets the close-ups.
_SUBJECTS = (
    ("fast_recovery", "timeout_recovery", "ecn_reduction"),
    ("zero_window",),
    ("reordered", "retransmission", "spurious_retransmission"),
)
#: A flow's packets may lie this far outside its times, which have had any skew removed.
_SLACK_NS = 1_000_000

Flow = dict[str, Any]


def chosen(flows: pl.LazyFrame, time_spent: pl.LazyFrame, flow_ids: Sequence[int]) -> list[Flow]:
    """Those that carried data, each with its connection's span, packets and cited frames."""
    picked = flows.filter(col("unique_bytes") > 0, col("flow_id").is_in(list(flow_ids))).collect()
    connections = (
        flows.filter(col("connection_id").is_in(picked["connection_id"].implode()))
        .group_by("connection_id")
        .agg(start_ns=col("first_time_ns").min(), end_ns=col("last_time_ns").max(),
             both_ways=col("packets").sum())
    )  # fmt: skip
    cited = time_spent.filter("is_root_cause").select("connection_id", "frames")
    joined = (
        picked.lazy()
        .join(connections, on="connection_id")
        .join(cited, on="connection_id", how="left")
    )
    return joined.sort("flow_id").collect().to_dicts()


def segments(
    flows: Sequence[Flow],
    events: pl.LazyFrame,
    files_of: Callable[[str], AbstractContextManager[list[Stored]]],
    unsorted: Collection[str] = (),
) -> pl.DataFrame:
    """`files_of` lends a capture's files in order, or none if they are gone. The captures that are
    `unsorted` have to be put in time order."""
    budget = min(MOST_A_FLOW, MOST_IN_ALL // max(1, len(flows)))
    wanted = events.filter(col("flow_id").is_in([flow["flow_id"] for flow in flows]))
    times = wanted.select("flow_id", "kind", "time_ns").collect()
    parts = [store.frame("segments", [])]
    for capture in sorted({flow["capture"] for flow in flows}):
        requests = [
            _request(flow, times.filter(flow_id=flow["flow_id"]), budget)
            for flow in flows
            if flow["capture"] == capture
        ]
        with files_of(capture) as paths:
            parts += map(_rows, requests, _engine.sketch(paths, requests, capture in unsorted))
    return pl.concat(parts)


def _request(flow: Flow, events: pl.DataFrame, budget: int) -> Flow:
    lifetime_ns = max(1, flow["end_ns"] - flow["start_ns"])
    busy_ns = 1e9 * (flow["transfer_time_s"] or 0) or lifetime_ns
    packets = max(50, budget // CLOSE_UPS)
    rtt_ns = 1e9 * (flow["rtt_median_s"] or flow["rtt_min_s"] or 0)
    gap_ns = busy_ns / flow["both_ways"]
    # It shows a few dozen packets at the least, and no more than a reader can tell apart.
    unit_ns = min(max(rtt_ns, 12 * gap_ns), packets * gap_ns / (BEFORE + AFTER))
    spans: list[tuple[int, int]] = []
    for moment in _moments(flow, events):
        start, end = moment - round(BEFORE * unit_ns), moment + round(AFTER * unit_ns)
        if not spans or start > spans[-1][1]:
            spans.append((start, end))
    return flow | {
        "lifetime_ns": (flow["start_ns"] - _SLACK_NS, flow["end_ns"] + _SLACK_NS),
        "frames": flow["frames"] or [],
        "stride": math.ceil(flow["both_ways"] / budget),
        "pause_ns": 8 * lifetime_ns // budget,
        "close_ups_ns": spans,
        "close_up_packets": 4 * packets,
    }


def _moments(flow: Flow, events: pl.DataFrame) -> list[int]:
    """Events from all over the flow, or else its middle."""
    for kinds in _SUBJECTS:
        if len(times := events.filter(col("kind").is_in(kinds))["time_ns"].sort()):
            places = {len(times) * (2 * n + 1) // (2 * CLOSE_UPS) for n in range(CLOSE_UPS)}
            return [times[place] for place in sorted(places)]
    return [(flow["first_time_ns"] + flow["last_time_ns"]) // 2]


def _rows(request: Flow, marks: list[tuple[int, int, str, int, int | None]]) -> pl.DataFrame:
    types = store.types_of("segments")
    numbers = [
        pl.when(col("time_ns").is_between(*span)).then(pl.lit(number, pl.Int64))
        for number, span in enumerate(request["close_ups_ns"], 1)
    ]
    return (
        pl.DataFrame(marks, schema=list(types.items())[1:-1], orient="row")
        .with_columns(flow_id=pl.lit(request["flow_id"], pl.Int64), close_up=pl.coalesce(numbers))
        .select(*types)
    )
