"""The diagnosis of plain connections, all at once.

Most connections of a large capture are a few small exchanges that met no trouble. Their waits need
no judgement, since each kind has one cause, and there are too many to take one at a time.
"""

import polars as pl
from polars import col

from flowfit.analysis import store
from flowfit.analysis.diagnosis import remedy_rows, rtt_remedy, verdict
from flowfit.analysis.diagnosis.causes import client_time, handshake, round_trips, server_time
from flowfit.analysis.diagnosis.flow import INITIAL_WINDOW_BYTES
from flowfit.analysis.diagnosis.tables import WAIT_COLUMNS
from flowfit.analysis.measured import CONNECTION, FLOW, Measured
from flowfit.base import units

TABLES = ("time_spent", "limits", "remedies")
_PLAIN_WAITS = ("turn_s", "think_s", "pause_s", "stream_s")
_CAUSES = ("handshake", "round_trips", "client_time", "server_time")


def among(measured: Measured) -> pl.DataFrame:
    """The plain connections, each with its seconds under the name of each cause."""
    others = [name for name in (*WAIT_COLUMNS, "overlap_s") if name not in _PLAIN_WAITS]
    waits = measured.intervals.group_by(FLOW).agg(
        col(*_PLAIN_WAITS, "turns").sum(), other_s=pl.sum_horizontal(others).sum()
    )
    is_plain = (
        (col("unique_bytes") <= INITIAL_WINDOW_BYTES)
        & (col("retransmitted_segments") == 0)
        & (col("other_s") == 0)
        & col("multipath").ne_missing("shared")
        & col("zero_window_s").is_not_null()
        & (col("stream_s") < col("rtt_min_s"))
    )
    is_client, idle_s = col(FLOW) == col("client_flow_id"), col("think_s") + col("pause_s")
    sums = (
        measured.flows.filter(col("unique_bytes") > 0)
        .join(waits, on=FLOW, how="left")
        .join(measured.connections.select(CONNECTION, "client_flow_id"), on=CONNECTION)
        .group_by(CONNECTION)
        .agg(
            col("rtt_min_s").min(),
            col("unique_bytes").sum(),
            # With no answer, a pause is the sender's own rate and no time to think.
            is_plain=is_plain.fill_null(False).all()
            & ((pl.len() == 2) | (col("pause_s").sum() == 0)),
            round_trips=(col("turn_s") + col("stream_s")).sum(),
            client_time=idle_s.filter(is_client).sum(),
            server_time=idle_s.filter(~is_client).sum(),
        )
    )
    rest_s = (col("duration_s") - pl.sum_horizontal(_CAUSES[1:])).round(9).clip(0)
    late_s = pl.max_horizontal(handshake.LATE_RTTS * col("rtt_min_s"), handshake.LATE_S)
    return (
        measured.connections.join(sums.filter("is_plain"), on=CONNECTION, maintain_order="left")
        .with_columns(handshake=rest_s * col("handshake_retries").is_not_null())
        .filter(
            col("handshake_retries").fill_null(0) == 0,
            rest_s <= pl.when(col("handshake_retries").is_null()).then(0).otherwise(late_s),
            col("stalled_s") == 0,
            col("duration_s") > 0,
            col("server_time") < server_time.UNASKED_S,
        )
    )


def judged(plain: pl.DataFrame, measured: Measured) -> dict[str, pl.DataFrame]:
    """Their rows of `time_spent`, `limits` and `remedies`, and their flows' `verdicts`."""
    if plain.is_empty():
        verdicts = measured.flows.clear().select(FLOW, "limited_by")
        return {"verdicts": verdicts} | {name: store.frame(name, []) for name in TABLES}
    plain = plain.with_columns(trips_s=col("handshake") + col("round_trips")).with_columns(
        root_cause=pl.when(col("trips_s") / 2 >= pl.max_horizontal("client_time", "server_time"))
        .then(pl.lit("round_trips"))
        .when(col("client_time") > col("server_time"))
        .then(pl.lit("client_time"))
        .otherwise(pl.lit("server_time"))
    )
    figures = plain.select(
        "root_cause", "exchanges", "unique_bytes", "rtt_min_s", "client_time", "server_time"
    )
    plain = plain.with_columns(
        evidence=pl.Series([_sentence(*row) for row in figures.iter_rows()], dtype=pl.String)
    )
    flows = measured.flows.select(FLOW, CONNECTION, "goodput_bps").join(
        plain, on=CONNECTION, maintain_order="left"
    )
    application = pl.lit("application")
    return {
        "verdicts": flows.select(
            FLOW, "root_cause", limited_by=application, limit_evidence="evidence"
        ),
        "time_spent": _time_spent(plain, measured.waits),
        "limits": flows.select(
            FLOW, limited_by=application, duration_s=col("duration_s") - col("handshake"), share=1.0
        ).filter(col("duration_s") > 0),
        "remedies": _remedies(flows.filter(col("duration_s") >= remedy_rows.NOTICEABLE_S)),
    }


def _sentence(
    cause: str, exchanges: int, size: int, rtt_s: float, client_s: float, server_s: float
) -> str:
    over = f" in all over {exchanges:,} exchanges" * (exchanges > 1)
    if cause == "client_time":
        return f"The client was idle for {units.duration(client_s)}{over}. {client_time.NO_FAULT}"
    if cause == "server_time":
        return (
            f"Not counting network delay, the server took {units.duration(server_s)}{over} to"
            " answer."
        )
    return round_trips.sentence(exchanges, size, rtt_s)


def _time_spent(plain: pl.DataFrame, waits: pl.DataFrame) -> pl.DataFrame:
    is_idle = col("kind").is_in(["think", "pause"])
    cause = (
        pl.when(~is_idle)
        .then(pl.lit("round_trips"))
        .when(col(FLOW) == col("client_flow_id"))
        .then(pl.lit("client_time"))
    )
    longest = (
        waits.with_columns((col(FLOW) // 2 * 2).alias(CONNECTION))
        .join(plain.select(CONNECTION, "client_flow_id", "root_cause"), on=CONNECTION)
        .filter(cause.otherwise(pl.lit("server_time")) == col("root_cause"))
        .sort("longest_s", "to_frame")
        .unique(CONNECTION, keep="last")
        .select(CONNECTION, frames=pl.concat_list("from_frame", "to_frame"))
    )
    is_root = col("cause") == col("root_cause")
    return (
        plain.join(longest, on=CONNECTION, how="left")
        .unpivot(
            _CAUSES,
            index=[CONNECTION, "duration_s", "root_cause", "evidence", "frames"],
            variable_name="cause",
        )
        .filter((col("value") > 0) | is_root)
        .select(
            CONNECTION,
            "cause",
            pl.when(is_root).then(col("evidence", "frames")),
            duration_s="value",
            share=col("value") / col("duration_s"),
            is_root_cause=is_root,
            confidence=pl.when(is_root).then(pl.lit("measured")),
        )
    )


def _remedies(flows: pl.DataFrame) -> pl.DataFrame:
    """Only the root cause's cure, which leaves the rest of the time as it is."""
    cures = pl.DataFrame(
        [
            ("round_trips", "halve_rtt", rtt_remedy.CHANGE, rtt_remedy.HOW),
            ("client_time", *client_time.CURE),
            ("server_time", *server_time.CURE),
        ],
        ["root_cause", "remedy", "change", "how"],
        orient="row",
    )
    is_trips, whole_s, rtt_s = (
        col("root_cause") == "round_trips",
        col("duration_s"),
        col("rtt_min_s"),
    )
    saved_s = pl.max_horizontal(col("trips_s") / 2, "client_time", "server_time")
    open_s = verdict.JITTER * (whole_s - saved_s) + rtt_s / 4

    def speedup(saved: pl.Expr) -> pl.Expr:
        return whole_s / pl.max_horizontal(whole_s - saved.clip(0), rtt_s / 2)

    return flows.join(cures, on="root_cause", maintain_order="left").select(
        *(FLOW, "remedy", "change", "how"),
        rank=pl.lit(1, pl.Int64),
        value=pl.when(is_trips).then(rtt_s / 2),
        measured_bps="goodput_bps",
        next_limit=pl.lit("unknown"),
        speedup=speedup(saved_s),
        speedup_low=speedup(saved_s - open_s),
        speedup_high=speedup(
            pl.when(is_trips)
            .then(pl.min_horizontal(saved_s + open_s, whole_s / 2))
            .otherwise(saved_s + open_s)
        ),
    )
