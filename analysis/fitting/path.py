"""The bottleneck's buffer, and a clamp on the window."""

import polars as pl
from polars import col

from flowfit.analysis.fitting import intervals
from flowfit.analysis.measured import FLOW

_PIPE = col("capacity_bps") * col("rtt_min_s") / (8 * col("mss"))
#: The windows at a queue's overflows differ by no more than this, between their quartiles.
PEAK_SPREAD = 0.25


def buffer(flows: pl.DataFrame, cuts: pl.DataFrame) -> pl.DataFrame:
    """Adds `real_cuts`, and `buffer_segments` where the flow's own queue `overflows`: the window
    at a loss is a round's growth past what the pipe and the queue hold."""
    # The first reduction ends a slow start, which overshoots.
    is_telling = ~col("cwnd_is_lower_bound") & (pl.int_range(pl.len()) > 0)
    peak = pl.when(is_telling).then(col("cwnd_before_segments"))
    peaks = (
        cuts.filter(~col("is_false") & (col("lost") > 0))
        .sort("cut")
        .group_by(FLOW)
        .agg(
            *intervals.median("peak", peak), real_cuts=pl.len(), peak_spread=intervals.spread(peak)
        )
    )
    growth, pipe_error = col("alpha").fill_null(1).clip(1), 0.02 * _PIPE
    is_known = col("overflows") & ~col("is_shared") & (col("peak_spread") <= PEAK_SPREAD)
    is_known &= col("congestion_control") != "bbr"
    error = 1.5 + growth / 2 + pipe_error
    ends = [
        pl.when(is_known).then((col(f"peak{end}") - _PIPE - growth + shift).clip(0))
        for end, shift in (("", pl.lit(0)), ("_low", -error), ("_high", error))
    ]
    joined = flows.join(peaks, on=FLOW, how="left")
    return joined.with_columns(
        col("real_cuts").fill_null(0), *intervals.between("buffer_segments", *ends)
    )


def clamp(flows: pl.DataFrame, rounds: pl.DataFrame) -> pl.DataFrame:
    """Adds the flight that the offered window allowed, where that held the flow for long."""
    held = (col("lower_bound_reason") == "receiver_window") & col("phase").ne_missing("recovery")
    clamps = (
        rounds.group_by(FLOW)
        .agg(clamp=col("flight_segments").filter(held).median(), share=held.fill_null(False).mean())
        .filter(col("share") >= 0.25)
    )
    window = [col("mss") * (col("clamp") + step) for step in (0.5, 0, 1)]
    joined = flows.join(clamps.drop("share"), on=FLOW, how="left")
    return joined.with_columns(intervals.between("clamp_bytes", *window))
