"""The bottleneck's rate and buffer, and a clamp on the window."""

import polars as pl
from polars import col

from flowfit.analysis.fitting import intervals
from flowfit.analysis.fitting.history import FLOW, neighbour

#: A link that carries this share of its rate is full.
FULL = 0.85
#: Rounds within this of the flow's top rate are its plateau.
PLATEAU = 0.07
#: Rates are timed to no better than this.
TIMING_ERROR = 0.005
#: Half of the width within which the engine lets the gaps of a train agree.
TRAIN_ERROR = 0.075

#: An interpolated round's RTT assumes a queue, and so cannot show one.
_IS_MEASURED = ~col("cwnd_is_interpolated")
_PIPE = col("capacity_bps") * col("rtt_min_s") / (8 * col("mss"))


def capacity(flows: pl.DataFrame, rounds: pl.DataFrame, cuts: pl.DataFrame) -> pl.DataFrame:
    """Adds `top_bps`, the most that the flow kept up, `peak_bps`, the most that it reached, and
    `capacity_bps` where that shows.

    The flow `is_saturated` if its rate stood at the top while more data only made a queue.
    Otherwise the spacing of its first bursts may show a rate that it never reached.
    """
    rate, reason = col("rate_bps"), col("lower_bound_reason")
    is_level = (rate / col("top_bps") - 1).abs() <= PLATEAU
    pipe = col("top_bps") * col("rtt_min_s") / (8 * col("mss"))
    is_queued = (col("flight_segments") >= 1.25 * pipe + 3) & (
        col("rtt_s") >= 1.25 * col("rtt_min_s")
    )
    rounds = (
        rounds.join(flows.select(FLOW, "rtt_min_s", "mss"), on=FLOW, maintain_order="left")
        .with_columns(top_bps=rate.quantile(0.85, "higher").over(FLOW))
        .with_columns(
            is_queued=is_queued & _IS_MEASURED & (col("goodput_bps") >= FULL * col("top_bps"))
        )
    )
    # A host that stalls also raises the RTT, but only for a round and at the cost of its rate.
    stays_queued = col("is_queued") & neighbour("is_queued", 1)
    rounds = rounds.with_columns(stays_queued=stays_queued)

    def time_share(condition: pl.Expr) -> pl.Expr:
        return col("span_s").filter(condition).sum() / col("span_s").sum()

    seen = rounds.group_by(FLOW).agg(
        col("top_bps").first(),
        rounds=pl.len(),
        # An ACK that ends a recovery covers more than those rounds sent.
        peak_bps=pl.min_horizontal(rate, 8 * col("mss") * col("sent_per_s")).max(),
        level_rounds=is_level.sum(),
        level_share=time_share(is_level),
        queued_rounds=(is_level & col("stays_queued")).sum(),
        first_bps=col("goodput_bps").first(),
        hidden_share=time_share(
            is_level & (col("cwnd_is_interpolated") | (reason == "unobserved"))
        ),
        held_share=time_share(reason == "held_back"),
        idle_share=time_share(reason.is_in(["application", "held_back", "receiver_window"])),
    )
    blocks = (
        rounds.with_columns(intervals.block_of(col("number"), pl.len().over(FLOW)))
        .filter(is_level)
        .group_by(FLOW, "block", maintain_order=True)
        .agg(bits=(rate * col("span_s")).sum(), time_s=col("span_s").sum())
    )
    level, error = intervals.ratio("bits", "time_s")
    levels = blocks.group_by(FLOW).agg(level_bps=level, level_error=error)

    train, level = col("packet_train_bps"), col("level_bps")
    is_at_train = (train / level - 1).abs() <= TRAIN_ERROR
    is_eager = col("idle_share") + col("hidden_share") < 0.5
    has_queue = (col("queued_rounds") >= 1) & (col("level_share") >= 0.3)
    # An even flow whose queue is hidden may be a steady application's. That would not overflow
    # anything, and would begin at its rate or else catch up.
    has_ramp = (col("first_bps") < 0.7 * level) & (col("peak_bps") < 1.1 * level)
    is_hidden = (col("hidden_share") >= 0.3) & (has_ramp | (col("loss_episodes") > 0))
    is_saturated = has_queue | is_hidden | (is_at_train & (is_eager | col("overshot")))
    # Only a shaper's burst outruns the link, and then a queue stands.
    is_outrun = (col("peak_bps") > 1.5 * level) & (col("queued_rounds") < 0.1 * col("rounds"))
    is_saturated &= is_eager | ~is_outrun
    # A train that is no faster than a sender that holds back has the sender's pace, not the link's.
    shows_link = train >= col("top_bps") * pl.when(is_eager).then(0.9).otherwise(1.2)
    estimate = pl.when("is_saturated").then(level).when(shows_link).then(train)
    error = (
        pl.when("is_saturated")
        .then(col("level_error").fill_null(PLATEAU * level))
        .otherwise(TRAIN_ERROR / 3 * train)
    )
    return (
        flows.join(seen, on=FLOW, how="left")
        .join(levels, on=FLOW, how="left")
        .join(cuts.group_by(FLOW).agg(overshot=col("lost").first() >= 10), on=FLOW, how="left")
        .with_columns(is_saturated=(is_saturated & (col("level_rounds") >= 3)).fill_null(False))
        .with_columns(intervals.around("capacity_bps", estimate, error, TIMING_ERROR * estimate))
    )


def with_fullness(flows: pl.DataFrame, rounds: pl.DataFrame) -> pl.DataFrame:
    """Marks each round that `is_full`, and each that `was_full`: it or one of the two before.

    A round `was_delayed` if its RTT was near the flow's longest, and more than a mix explains.
    """
    least_s = col("rtt_min_s") + 3 * col("late_hole_mean_s").fill_null(0)
    longest_s = col("rtt_s").quantile(0.9).over(FLOW)
    delay_s = pl.max_horizontal(1.25 * least_s, 0.3 * least_s + 0.7 * longest_s)
    latest_s = pl.max_horizontal("rtt_s", neighbour("rtt_s", 1), neighbour("rtt_s", 2))
    known = flows.select(FLOW, "capacity_bps", "rtt_min_s", "late_hole_mean_s")
    fastest = pl.max_horizontal("rate_bps", pl.when(col("number") < 12).then("goodput_bps"))
    return (
        rounds.join(known, on=FLOW, how="left", maintain_order="left")
        .with_columns(is_full=(fastest >= FULL * col("capacity_bps")).fill_null(False))
        .with_columns(
            was_full=pl.any_horizontal(
                neighbour("is_full", step).fill_null(False) for step in range(3)
            )
        )
        .with_columns(was_delayed=_IS_MEASURED & (latest_s >= delay_s))
        .drop(known.columns[1:])
    )


def real_cuts(rounds: pl.DataFrame, cuts: pl.DataFrame) -> pl.DataFrame:
    """The cuts for data that was really lost, in order, with the state of the link at each."""
    return (
        cuts.filter(~col("is_false") & (col("lost") > 0))
        .join(rounds.select("row", "was_full", "was_delayed"), on="row")
        .sort("cut")
    )


def congestion(flows: pl.DataFrame, real: pl.DataFrame) -> pl.DataFrame:
    """Adds whether the flow's own queue `overflows` and at what `peak`, and whether one that
    `is_shared` does, from its `real` cuts."""
    # The first cut ends a slow start, which overshoots.
    is_telling = ~col("cwnd_is_lower_bound") & col("was_full") & (pl.int_range(pl.len()) > 0)
    peak = pl.when(is_telling).then(col("cwnd_before_segments"))
    queues = real.group_by(FLOW).agg(
        *intervals.median("peak", peak),
        real_cuts=pl.len(),
        delayed_share=col("was_delayed").fill_null(False).mean(),
        full_share=col("was_full").mean(),
        peak_spread=intervals.spread(peak),
        usual_lost=col("lost").median(),
    )
    # Random loss strikes at any window, and a full queue always at about the same.
    overflows = (col("full_share") >= 0.7) & (col("peak_spread").fill_null(0) <= 0.25)
    # A queue that is full while the flow is far below the link's rate holds others' packets.
    stands = (col("rtt_median_s") >= 1.5 * col("rtt_min_s")).fill_null(False)
    is_delayed = col("delayed_share") >= pl.when(stands).then(0.5).otherwise(0.75)
    is_shared = ~col("overflows") & is_delayed & (col("real_cuts") >= 2)
    return (
        flows.join(queues, on=FLOW, how="left")
        .with_columns(col("real_cuts").fill_null(0), overflows=overflows.fill_null(False))
        .with_columns(is_shared=is_shared.fill_null(False))
    )


def buffer(flows: pl.DataFrame) -> pl.DataFrame:
    """The window at a loss is a round's growth past what the pipe and the queue hold."""
    growth, pipe_error = col("alpha").fill_null(1).clip(1), 0.02 * _PIPE
    is_known = col("overflows") & (col("congestion_control") != "bbr")
    error = 1.5 + growth / 2 + pipe_error
    ends = [
        pl.when(is_known).then((col(f"peak{end}") - _PIPE - growth + shift).clip(0))
        for end, shift in (("", pl.lit(0)), ("_low", -error), ("_high", error))
    ]
    return flows.with_columns(intervals.between("buffer_segments", *ends))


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
