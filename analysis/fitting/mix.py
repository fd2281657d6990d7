"""The mix that reorders a flow: its kind and its delay, and the sender's threshold.

An exponential delay has no memory: once a packet is overtaken, what is left of its delay has the
same distribution as the whole. So the mean lateness is a stop-and-go mix's mean delay. A timed mix
releases its packets together, on the ticks of one clock.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowfit.analysis.fitting import intervals
from flowfit.analysis.measured import FLOW

FEWEST_LATE = 20
SHORTEST_DELAY_S = 2e-5
#: ACKs that are late themselves, and holes that are left out, make this much of an error.
HOLE_ERROR = 0.1
#: The interval is looked for down to this part of the usual gap between batches.
MOST_TICKS = 64
_TICKS = {FLOW: pl.Int64, "interval_s": pl.Float64, "interval_s_low": pl.Float64}
_TICKS |= {"interval_s_high": pl.Float64}


def delays(
    flows: pl.DataFrame, rounds: pl.DataFrame, cuts: pl.DataFrame, events: pl.DataFrame
) -> pl.DataFrame:
    """Adds `mix_kind`, `mean_delay_s` or `interval_s`, `dupthresh`, and the number and `max_cwnd`
    of false recoveries."""
    events = events.join(flows.filter("is_bulk").select(FLOW), on=FLOW)
    late = events.filter(col("kind") == "reordered", col("lateness_s").is_not_null())
    is_seen = col("late_packets") >= FEWEST_LATE
    by_holes = pl.when(col("is_bulk") & (col("late_holes") >= FEWEST_LATE)).then("late_hole_mean_s")
    lateness = pl.when(is_seen).then("lateness").otherwise(by_holes)
    hole_error = by_holes * (intervals.Z**2 / col("late_holes") + HOLE_ERROR**2).sqrt()
    error = pl.when(is_seen).then("lateness_error").otherwise(hole_error)
    flows = flows.join(_lateness(late), on=FLOW, how="left").with_columns(
        intervals.around("mean_delay_s", lateness, error)
    )
    is_timed = col("interval_s_high").is_not_null()
    # Packets that change places within a batch are not late by any delay worth the name.
    is_delayed = ~is_timed & (col("mean_delay_s") >= SHORTEST_DELAY_S)
    kind = (
        pl.when(is_timed)
        .then(pl.lit("timed"))
        # An exponential's deviation equals its mean.
        .when(is_seen & (col("lateness_sd") / col("lateness")).is_between(0.75, 1.4))
        .then(pl.lit("stop_and_go"))
        .when(col("mean_delay_s").is_not_null())
        .then(pl.lit("unknown"))
    )
    return (
        flows.join(_intervals(flows, rounds, late), on=FLOW, how="left")
        .with_columns(pl.when(is_delayed).then(col("^mean_delay_s.*$")), mix_kind=kind)
        .join(
            _thresholds(events.join(cuts.select(FLOW, "frame"), on=[FLOW, "frame"])),
            on=FLOW,
            how="left",
        )
        .join(_false_cuts(cuts), on=FLOW, how="left")
        .with_columns(col("false_cuts", "false_peaks").fill_null(0))
    )


def _lateness(late: pl.DataFrame) -> pl.DataFrame:
    number = col("frame").rank("ordinal").over(FLOW).cast(pl.Int64) - 1
    blocks = late.group_by(
        FLOW, intervals.block_of(number, pl.len().over(FLOW)), maintain_order=True
    ).agg(total=col("lateness_s").sum(), squares=(col("lateness_s") ** 2).sum(), count=pl.len())
    mean, error = intervals.ratio("total", "count")
    return blocks.group_by(FLOW).agg(
        late_packets=col("count").sum(),
        lateness=mean,
        lateness_error=error,
        lateness_sd=(col("squares").sum() / col("count").sum() - mean**2).clip(0).sqrt(),
    )


def _thresholds(firsts: pl.DataFrame) -> pl.DataFrame:
    """Each false fast recovery had at least the threshold's overtakers, and some had no more.

    ACKs that are lost or late can make a few seem to have had fewer.
    """
    passed_by = col("dupthresh_needed") - 1
    low, estimate, high = (passed_by.quantile(at, "lower") for at in (0, 0.2, 0.5))
    return (
        firsts.filter(passed_by > 0)
        .group_by(FLOW)
        .agg(*intervals.between("dupthresh", estimate, low, high), count=pl.len())
        .filter(col("count") >= 3)
        .drop("count")
    )


def _false_cuts(cuts: pl.DataFrame) -> pl.DataFrame:
    """Of all `false_cuts`, the fast recoveries whose window shows are the `false_peaks`."""
    peak, false = col("cwnd_before_segments"), cuts.filter("is_false")
    seen = false.filter(~col("cwnd_is_lower_bound"), peak > 0, cause="fast")
    block = intervals.block_of(pl.int_range(pl.len()).over(FLOW), pl.len().over(FLOW))
    blocks = seen.group_by(FLOW, block, maintain_order=True).agg(total=peak.sum(), count=pl.len())
    means = blocks.group_by(FLOW).agg(
        intervals.around("max_cwnd", *intervals.ratio("total", "count"))
    )
    peaks = seen.group_by(FLOW).agg(maxima=peak, false_peaks=pl.len()).join(means, on=FLOW)
    return false.group_by(FLOW).agg(false_cuts=pl.len()).join(peaks, on=FLOW, how="left")


def _intervals(flows: pl.DataFrame, rounds: pl.DataFrame, late: pl.DataFrame) -> pl.DataFrame:
    """Batches are timed by their late packets, or else by the rounds that they start."""
    suspects = flows.filter(col("mean_delay_s") < col("rtt_min_s") / 20).select(
        FLOW, "mean_delay_s", "rtt_min_s", "rtt_median_s", "late_packets"
    )
    unseen = suspects.filter(col("late_packets").fill_null(0) < FEWEST_LATE).select(FLOW)
    times = pl.concat(
        [
            late.select(FLOW, time_ns=col("time_ns") - (1e9 * col("lateness_s")).cast(pl.Int64)),
            rounds.join(unseen, on=FLOW).select(FLOW, time_ns="start_time_ns"),
        ]
    )
    since_s = ((col("time_ns") - col("time_ns").min()) / 1e9).sort().head(2000)
    rows = []
    for flow in suspects.join(times.group_by(FLOW).agg(times_s=since_s), on=FLOW).to_dicts():
        if tick_s := _tick(np.array(flow["times_s"]), flow["mean_delay_s"]):
            # With one batch a round trip, any divisor of that gap fits, if it covers the wait.
            is_whole_trip = tick_s > 0.8 * flow["rtt_min_s"]
            waits_s = max(0, (flow["rtt_median_s"] or 0) - flow["rtt_min_s"])
            low_s = min(waits_s, tick_s) if is_whole_trip else tick_s
            rows.append(
                (flow[FLOW], None if is_whole_trip else tick_s, 0.99 * low_s, 1.01 * tick_s)
            )
    return pl.DataFrame(rows, _TICKS, orient="row")


def _tick(times_s: NDArray[np.float64], lateness_s: float) -> float | None:
    """The longest period on whose ticks nearly all batches begin."""
    apart_s = max(6 * lateness_s, 2e-4)
    starts = times_s[np.diff(times_s, prepend=-np.inf) > apart_s]
    if len(starts) < FEWEST_LATE:
        return None
    gaps = np.diff(starts)
    gaps = gaps[gaps <= 5 * np.median(gaps)]
    periods = np.quantile(gaps, 0.2, method="lower") / np.arange(1, MOST_TICKS + 1)[:, None]
    for _ in range(2):
        ticks = np.rint(gaps / periods)
        periods = (ticks @ gaps / (ticks**2).sum(axis=1))[:, None]
    misses = np.abs(gaps - np.rint(gaps / periods) * periods) > np.minimum(periods / 10, apart_s)
    # A clock keeps its phase, while a flow that merely repeats its round trip drifts.
    for period in periods[(misses.mean(axis=1) <= 0.03) & (periods[:, 0] > apart_s), 0][:1]:
        ticks = np.append(0, np.rint(np.diff(starts) / period).cumsum())
        slope, offset = np.polyfit(ticks, starts, 1)
        if np.median(np.abs(starts - offset - slope * ticks)) < min(period / 10, apart_s / 2):
            return float(slope)
    return None
