"""Why each connection took as long as it did, and what would shorten it. See docs/diagnosis.md.

The engine has said what each sender waited for (`tables`, `flow`). Each of the `causes` in turn
takes the waits that it explains from a `side` of the connection, going by what is known of its
`path` and `surroundings`, and of its `legs` if it was captured at several points. The `verdict`
ranks the causes by what their remedies save. Connections that need no such `judgement` are left to
`plain`, and those that allow none to `obstacles`.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl
from polars import col

from flowfit.analysis import store
from flowfit.analysis.diagnosis import obstacles, plain, reading
from flowfit.analysis.diagnosis.causes import link_full_of_others
from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.judgement import Found, account, judge
from flowfit.analysis.diagnosis.path import Path
from flowfit.analysis.diagnosis.side import Connection, Side
from flowfit.analysis.diagnosis.surroundings import Surroundings
from flowfit.analysis.joined import Joined
from flowfit.analysis.measured import CONNECTION, FLOW, Measured

_VERDICTS = {
    FLOW: pl.Int64,
    "root_cause": pl.String,
    "limited_by": pl.String,
    "limit_evidence": pl.String,
}
_ESTIMATES = [
    f"{name}{end}"
    for name in ("capacity_bps", "token_bps", "burst_bytes")
    for end in ("", "_low", "_high")
]
_PARAMETERS = {
    FLOW: pl.Int64,
    "steps": pl.Int64,
    "link_method": pl.String,
    **dict.fromkeys([*_ESTIMATES, "peak_bps"], pl.Float64),
    **dict.fromkeys(["is_policed", "is_shared", "overflows"], pl.Boolean),
}


@dataclass(frozen=True)
class Diagnosis:
    #: Each flow's `root_cause`, `limited_by` and `limit_evidence`.
    verdicts: pl.DataFrame
    #: What is known of the larger flows' paths.
    parameters: pl.DataFrame
    #: The `limited_by` of each flow from each `start_time_ns` on.
    intervals: pl.DataFrame
    #: `time_spent`, `limits` and `remedies`.
    tables: dict[str, pl.DataFrame]


def diagnose(
    measured: Measured,
    profiles: pl.DataFrame,
    cuts: pl.DataFrame,
    joined: Joined,
    around: Surroundings,
    timed_only: Collection[int] = (),
) -> Diagnosis:
    """`profiles` are the flows with their algorithm, their mix and whether each `is_bulk`. Of the
    connections that are `timed_only`, no more than the time by cause is wanted."""
    has_data = col("exchanges") > 0
    obstructed = obstacles.among(measured)
    unjudged = obstacles.judged(obstructed, measured)
    measured = replace(
        measured,
        connections=measured.connections.join(
            obstructed, on=CONNECTION, how="anti", maintain_order="left"
        ),
    )
    simple = _undisturbed(plain.among(measured), around.connections, profiles)
    others = measured.connections.filter(has_data).join(
        simple, on=CONNECTION, how="anti", maintain_order="left"
    )
    profiles = profiles.join(others, on=CONNECTION, how="semi", maintain_order="left")
    flows = reading.flows_of(measured, profiles, cuts, joined)
    found = _one_by_one(others, flows, profiles, around, timed_only)
    at_once = plain.judged(simple, measured)

    limits = [limit for _, each in sorted(found.intervals.items()) for limit in each]
    intervals = measured.intervals.filter(col(FLOW).is_in(list(found.intervals)))
    parts = {
        name: [store.frame(name, getattr(found, name)), at_once[name]] for name in plain.TABLES
    }
    parts["time_spent"] += [
        _handshakes(measured.connections.filter(~has_data)),
        unjudged["time_spent"],
    ]
    return Diagnosis(
        pl.concat(
            [pl.DataFrame(found.verdicts, _VERDICTS), at_once["verdicts"], unjudged["verdicts"]],
            how="diagonal",
        ),
        pl.DataFrame(found.parameters, _PARAMETERS),
        pl.concat(
            [
                intervals.select(
                    FLOW, "start_time_ns", limited_by=pl.Series(limits, dtype=pl.String)
                ),
                at_once["verdicts"].select(
                    FLOW, start_time_ns=pl.lit(0, pl.Int64), limited_by="limited_by"
                ),
            ]
        ),
        {name: pl.concat(each, how="diagonal") for name, each in parts.items()},
    )


def _undisturbed(small: pl.DataFrame, busy: pl.DataFrame, profiles: pl.DataFrame) -> pl.DataFrame:
    """Without those that may have waited in a large transfer's queue, and the bulk flows."""
    is_long = col("exchanges") >= link_full_of_others.FEWEST_EXCHANGES
    return (
        small.filter(~(is_long & col("capture").is_in(busy["capture"].unique().implode())))
        .join(busy, on=["capture", "client_ip"], how="anti", maintain_order="left")
        .join(profiles.filter("is_bulk"), on=CONNECTION, how="anti", maintain_order="left")
    )


def _one_by_one(
    connections: pl.DataFrame,
    flows: dict[int, Flow],
    profiles: pl.DataFrame,
    around: Surroundings,
    timed_only: Collection[int],
) -> Found:
    found, bulk = Found(), set(profiles.filter("is_bulk")[FLOW])
    places = {flow_id: at for at, flow_id in enumerate(profiles[FLOW])}
    connections = connections.select(Connection._fields)

    def side_of(connection: Connection, flow: Flow) -> Side:
        path = Path(flow, around.neighbours)
        return Side(
            connection,
            flow,
            path,
            lambda: profiles.row(places[flow.flow_id], named=True),
            around.queues,
        )

    for connection in map(Connection._make, connections.iter_rows()):
        # A flow is let go once it is judged, with all that was worked out for it.
        own = [flows.pop(each) for each in connection[1:3] if each in flows]
        own.sort(key=lambda flow: -flow.unique_bytes)
        sides = [side_of(connection, flow) for flow in own]
        if sides and connection.connection_id in timed_only:
            account(sides, found)
        elif sides:
            judge(sides, bulk, found)
    return found


def _handshakes(connections: pl.DataFrame) -> pl.DataFrame:
    """The time of the connections that carried no data."""
    is_opening = col("handshake_retries").is_not_null()
    return connections.filter(col("duration_s") > 0).select(
        CONNECTION,
        "duration_s",
        cause=pl.when(is_opening).then(pl.lit("handshake")).otherwise(pl.lit("unknown")),
        share=pl.lit(1.0),
        is_root_cause=True,
    )
