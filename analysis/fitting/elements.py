"""Where a flow was captured on both sides of an element, what was measured replaces what one
capture lets one infer."""

import polars as pl
from polars import col

from flowfit.analysis.fitting import intervals
from flowfit.analysis.joined import LEG, Joined
from flowfit.analysis.measured import FLOW

#: A sender learns of a loss within so many round trips, if it had begun to recover from another.
NOTICED_RTTS = 2
_MIXES = {"timed": "timed", "stop_and_go": "stop_and_go", "reordering": "unknown"}


def _lost(joined: Joined, flows: pl.DataFrame) -> pl.DataFrame:
    """The lost data of those flows whose legs have all of it."""
    spanned = flows.filter("is_spanned", col("unique_bytes") > 0)[FLOW]
    return joined.along(joined.leg_losses.filter(kind="data"), spanned)


def cuts(joined: Joined, flows: pl.DataFrame, inferred: pl.DataFrame) -> pl.DataFrame:
    """A fast recovery `is_false` if nothing was lost on a path that reorders, even if no ACK ever
    said so."""
    lost = _lost(joined, flows)
    timed = flows.filter("is_spanned", col("path_reorder_ratio") > 0).join(
        lost.filter(col("time_ns").is_null()), on=FLOW, how="anti"
    )
    if timed.is_empty():
        return inferred
    rtt_s = pl.coalesce("rtt_median_s", "rtt_min_s")
    latest = lost.select(FLOW, lost_ns="time_ns").drop_nulls().sort(FLOW, "lost_ns")
    since_ns = col("time_ns").shift().over(FLOW) - col("slack_ns")
    is_needless = (
        (col("cause") == "fast")
        & col("slack_ns").is_not_null()
        & (col("lost_ns").is_null() | (col("lost_ns") < since_ns).fill_null(False))
    )
    slacks = timed.select(FLOW, slack_ns=(NOTICED_RTTS * 1e9 * rtt_s).cast(pl.Int64))
    return (
        inferred.join(slacks, on=FLOW, how="left", maintain_order="left")
        .join_asof(latest, left_on="time_ns", right_on="lost_ns", by=FLOW, check_sortedness=False)
        .with_columns(is_false=col("is_false") | is_needless, lost=col("lost") * ~is_needless)
        .select(inferred.columns)
    )


def losses(joined: Joined, flows: pl.DataFrame, inferred: pl.DataFrame) -> pl.DataFrame:
    """Runs of lost segments, in the columns of `losses` that the fit of their process reads."""
    names = [FLOW, "offset_bytes", "burst_segments", "round_segments"]
    if not flows["is_spanned"].any():
        return inferred.select(names)
    reached = (col("segments_before") + col("segments")).shift().over(FLOW, *LEG)
    sizes = flows.select(FLOW, "unique_bytes")
    runs = (
        _lost(joined, flows)
        .with_columns(run=col("segments_before").ne_missing(reached).cum_sum())
        .group_by(FLOW, *LEG, "run", maintain_order=True)
        .agg(col("segments_before").first(), burst_segments=col("segments").sum())
        .join(joined.legs.select(*LEG, "sent_segments"), on=LEG, maintain_order="left")
        .join(sizes, on=FLOW, maintain_order="left")
        .with_columns(
            offset_bytes=(col("segments_before") / col("sent_segments") * col("unique_bytes")).cast(
                pl.Int64
            )
        )
        .sort(FLOW, "offset_bytes", maintain_order=True)
        .join_asof(
            inferred.select(FLOW, "offset_bytes", "round_segments").sort(
                FLOW, "offset_bytes", maintain_order=True
            ),
            on="offset_bytes",
            by=FLOW,
            strategy="nearest",
            check_sortedness=False,
        )
    )
    others = inferred.join(flows.filter("is_spanned"), on=FLOW, how="anti", maintain_order="left")
    return pl.concat([others.select(names), runs.select(names)]).sort(FLOW, maintain_order=True)


def mix(joined: Joined, flows: pl.DataFrame) -> pl.DataFrame:
    """Of several, the one that reordered most. Legs that reach from end to end show if there is
    none."""
    if joined.legs.is_empty():
        return flows
    mixes = joined.leg_elements.filter(col("kind").is_in(list(_MIXES))).join(
        joined.legs.filter(col("reordered_segments") > 0).select(*LEG, "reordered_segments"), on=LEG
    )
    is_timed = col("kind") == "timed"
    delay = [col(f"delay{end}_s") for end in ("", "_low", "_high")]
    measured = (
        joined.along(mixes, flows.filter("is_bulk")[FLOW])
        .sort("reordered_segments", maintain_order=True)
        .unique(FLOW, keep="last")
        .select(
            FLOW,
            *intervals.between("interval_s", *(pl.when(is_timed).then(each) for each in delay)),
            *intervals.between("mean_delay_s", *(pl.when(~is_timed).then(each) for each in delay)),
            mix_kind=col("kind").replace_strict(_MIXES, return_dtype=pl.String),
            late_packets=col("samples").cast(flows.schema["late_packets"]),
        )
    )
    in_order = flows.filter("is_spanned", col("path_reorder_ratio") == 0).select(FLOW)
    known = in_order.join(measured, on=FLOW, how="full", coalesce=True)
    return flows.update(known, on=FLOW, include_nulls=True, maintain_order="left")


def path(joined: Joined, flows: pl.DataFrame) -> pl.DataFrame:
    """The size of a queue that overflowed, the `ack_rate_bps` at which ACKs were paced, and the
    window that was written into them, which then `is_clamped`."""
    flows = flows.with_columns(
        *intervals.between("ack_rate_bps", *[pl.lit(None, pl.Float64)] * 3), is_clamped=False
    )
    if joined.legs.is_empty():
        return flows
    ids = flows.filter("is_bulk")[FLOW]
    rate = [col(f"rate{end}_bps") for end in ("", "_low", "_high")]

    def slowest(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.sort("rate_bps", maintain_order=True).unique(FLOW, keep="first")

    queues = slowest(joined.along(joined.leg_elements.drop_nulls("buffer_segments"), ids))
    pacers = slowest(joined.along(joined.leg_elements.filter(kind="ack_pacing"), ids, is_back=True))
    clamps = joined.along(joined.legs.drop_nulls("lowered_window_bytes"), ids, is_back=True)
    size, window = col("buffer_segments"), col("lowered_window_bytes").min().cast(pl.Float64)
    for known in (
        queues.select(FLOW, *intervals.around("buffer_segments", size, 1 + 0.02 * size)),
        pacers.select(FLOW, *intervals.between("ack_rate_bps", *rate)),
        clamps.group_by(FLOW).agg(
            *intervals.between("clamp_bytes", *[window] * 3), is_clamped=True
        ),
    ):
        flows = flows.update(known, on=FLOW, maintain_order="left")
    return flows
