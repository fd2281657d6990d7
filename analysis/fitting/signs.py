"""The signs of each congestion control in a flow's rounds and reductions, one row a flow.

They are measurements and decide nothing: algorithm.py weighs them. After a change here, train it
again. Windows are in segments, and a sign that a flow does not show is NULL.
"""

import polars as pl
from polars import col

from flowfit.analysis.fitting import intervals
from flowfit.analysis.fitting.history import neighbour
from flowfit.analysis.measured import FLOW

#: RFC 5681 section 3.1. Counting delayed ACKs, and not bytes, halves alpha.
RENO_BETA, RENO_ALPHAS = 0.5, (1.0, 0.5)
#: RFC 9438 sections 5.1, 4.6, 4.3 and 4.7.
CUBIC_C, CUBIC_BETA = 0.4, 0.7
CUBIC_ALPHA = 3 * (1 - CUBIC_BETA) / (1 + CUBIC_BETA)
CUBIC_CONVERGENCE = (1 + CUBIC_BETA) / 2
#: Before its first loss, Linux's CUBIC adds at least this share a round (tcp_cubic.c).
CUBIC_FIRST_GROWTH = 0.05
#: The rounds of BBR's gain cycle and bandwidth filter, and its window in PROBE_RTT (tcp_bbr.c).
BBR_CYCLE, BBR_FILTER, BBR_LEAST_WINDOW = 8, 10, 4
#: The most segments that Vegas leaves in a queue (tcp_vegas.c).
VEGAS_MOST_QUEUED = 4
#: Slow start adds half of the window a round or more, and a round may catch only half of that.
SLOW_START_GROWTH = 1.25
#: A window is on a curve if it is within a segment and this share, a quarter of the betas' gap.
TOLERANCE = (CUBIC_BETA - RENO_BETA) / 4
#: Below this, rounding to whole segments reduces a window as much as beta does.
SMALLEST_PEAK = 6
#: A stretch needs so many rounds for its two halves to have a slope each.
CURVED_ROUNDS = 6

_WINDOW, _PEAK = col("cwnd_segments"), col("peak")
_BEFORE, _AFTER = col("cwnd_before_segments"), col("cwnd_after_segments")


def of_flows(flows: pl.DataFrame, rounds: pl.DataFrame, reductions: pl.DataFrame) -> pl.DataFrame:
    """Of those `flows` that have rounds."""
    known = flows.lazy().select(FLOW, "mss", "rtt_min_s")
    own = (
        reductions.lazy().drop_nulls("row").join(known, on=FLOW, maintain_order="left").sort("cut")
    )
    history = _history(rounds.lazy().join(known, on=FLOW, maintain_order="left"), own).collect()
    avoiding = history.lazy().filter("is_avoiding")
    signs = _circumstances(flows.lazy()).join(_pacing(history.lazy()), on=FLOW)
    for part in (_decrease(own), _peaks(own), _steps(avoiding), _stretches(avoiding)):
        signs = signs.join(part, on=FLOW, how="left")
    sign = pl.exclude(FLOW).cast(pl.Float64)
    return signs.select(FLOW, pl.when(sign.is_finite()).then(sign)).sort(FLOW).collect()


def _quartiles(name: str, values: pl.Expr) -> list[pl.Expr]:
    return [values.quantile(q / 100, "linear").alias(f"{name}_p{q}") for q in (25, 50, 75)]


def _misses(window: pl.Expr, peak: pl.Expr, acked: pl.Expr, since_s: pl.Expr) -> dict[str, pl.Expr]:
    """By what share a window misses each standard curve, so long after a reduction from `peak`."""

    def additive(beta: float, alpha: float) -> pl.Expr:
        return ((beta * peak).floor() ** 2 + 2 * alpha * acked).sqrt()

    def cubic(target: float) -> pl.Expr:
        plateau_s = (peak * (target - CUBIC_BETA) / CUBIC_C).cbrt()
        curve = CUBIC_C * (since_s - plateau_s) ** 3 + target * peak
        return pl.max_horizontal(curve, additive(CUBIC_BETA, CUBIC_ALPHA))

    def nearer(first: pl.Expr, second: pl.Expr) -> pl.Expr:
        is_first = (window - first).abs() <= (window - second).abs()
        return 1 - pl.when(is_first).then(first).otherwise(second) / window

    return {
        "reno_miss": nearer(*(additive(RENO_BETA, alpha) for alpha in RENO_ALPHAS)),
        "cubic_miss": nearer(cubic(1), cubic(CUBIC_CONVERGENCE)),
    }


def _fits(name: str, window: pl.Expr) -> list[pl.Expr]:
    """How well the windows with `_misses` follow each curve."""
    reno, cubic = col("reno_miss"), col("cubic_miss")
    on_reno, on_cubic = (miss.abs() <= TOLERANCE + 1 / window for miss in (reno, cubic))
    signs = {
        "reno_miss": reno.median(),
        "cubic_miss": cubic.median(),
        "reno_distance": reno.abs().median(),
        "cubic_distance": cubic.abs().median(),
        "on_reno": on_reno.mean(),
        "on_cubic": on_cubic.mean(),
        "reno_lead": on_reno.mean() - on_cubic.mean(),
        "nearer_reno": (reno.abs() < cubic.abs()).mean(),
    }
    return [sign.alias(f"{name}_{key}") for key, sign in signs.items()]


def _circumstances(flows: pl.LazyFrame) -> pl.LazyFrame:
    """What says how far the other signs can be trusted."""
    episodes = col("fast_retransmit_episodes") + col("timeout_episodes")
    return flows.select(
        FLOW,
        "loss_rate",
        "loss_episode_rate",
        is_at_sender=col("vantage") == "sender",
        is_timed=(col("vantage") == "sender") | col("timestamps").fill_null(False),
        has_sack=col("sack").fill_null(True),
        timeout_share=col("timeout_episodes") / episodes,
        spurious_share=col("spurious_retransmissions") / col("retransmitted_segments"),
    )


def _history(rounds: pl.LazyFrame, reductions: pl.LazyFrame) -> pl.LazyFrame:
    """Marks the rounds of congestion avoidance, and numbers each unbroken `stretch`."""
    began = reductions.unique("row", keep="last").select(
        col("row") + 1, FLOW, "cut", "cause", reduced_ns="time_ns", peak=_BEFORE.fill_null(0)
    )
    is_limited = col("lower_bound_reason").is_in(["receiver_window", "application"])
    follows_pause = neighbour("pause_s", 1) > col("rtt_min_s")
    begins = (col("cut").is_not_null() | follows_pause).fill_null(True)
    following = neighbour("cwnd_segments", -1)
    will_leap = following >= pl.max_horizontal(SLOW_START_GROWTH * _WINDOW, _WINDOW + 2)
    # An interpolated round is drawn along one of the curves, and is no evidence for it.
    is_open = ~col("is_recovery") & ~col("is_limited") & ~col("cwnd_is_interpolated")
    acked = col("delivered_bytes") / col("mss")
    return (
        rounds.join(began, on=[FLOW, "row"], how="left", maintain_order="left")
        .with_columns(
            stretch=begins.cum_sum(),
            acked=acked,
            is_limited=is_limited.fill_null(False),
            is_recovery=col("phase").eq_missing("recovery"),
        )
        .with_columns(
            col("cut", "cause", "reduced_ns", "peak").forward_fill().over(FLOW),
            # A stretch's last round is cut short.
            is_open=is_open & (col("stretch").shift(-1) == col("stretch")) & (_WINDOW > 0),
            # After a pause the window no longer follows the curve from the last peak.
            follows_reduction=col("cut").first().over("stretch").is_not_null(),
        )
        .with_columns(
            is_avoiding=col("is_open") & (col("is_open") & ~will_leap).cum_max().over("stretch"),
            peak=pl.when(col("follows_reduction") & (_PEAK >= SMALLEST_PEAK)).then(_PEAK),
            grown=(col("acked") * ~col("is_recovery")).cum_sum().over("stretch"),
            since_s=(col("end_time_ns") - col("reduced_ns")) / 1e9,
        )
    )


def _decrease(reductions: pl.LazyFrame) -> pl.LazyFrame:
    """The share of the window that a reduction keeps."""
    kept, slack = _AFTER / _BEFORE, TOLERANCE / 2 + 1 / _BEFORE
    # PRR ends a recovery from many losses below ssthresh.
    is_clean = (col("lost") <= 1 + TOLERANCE * _BEFORE) & ~col("cwnd_is_lower_bound")
    is_reno, is_cubic = ((kept - beta).abs() <= slack for beta in (RENO_BETA, CUBIC_BETA))
    return (
        reductions.filter(col("cause") != "timeout", _BEFORE >= SMALLEST_PEAK, _AFTER > 0)
        .group_by(FLOW)
        .agg(
            *_quartiles("kept", kept),
            *_quartiles("clean_kept", kept.filter(is_clean & ~col("is_false"))),
            reductions=pl.len(),
            clean_reductions=(is_clean & ~col("is_false")).sum(),
            first_kept=kept.first(),
            largest_kept=kept.get(_BEFORE.arg_max()),
            kept_spread=kept.quantile(0.75, "linear") - kept.quantile(0.25, "linear"),
            peak_spread=intervals.spread(_BEFORE),
            usual_lost=col("lost").median(),
            usual_peak=_BEFORE.median(),
            lost_share=(col("lost") / _BEFORE).median(),
            reno_decreases=is_reno.mean(),
            cubic_decreases=is_cubic.mean(),
            reno_decrease_lead=(is_reno.cast(pl.Int64) - is_cubic.cast(pl.Int64)).sum(),
        )
    )


def _peaks(reductions: pl.LazyFrame) -> pl.LazyFrame:
    """Each peak against the one before. A loss shows the window even where a queue hides it."""
    peak = neighbour("cwnd_before_segments", 1)
    acked = (col("delivered") - neighbour("delivered", 1)) / col("mss")
    since_s = (col("time_ns") - neighbour("time_ns", 1)) / 1e9
    return (
        reductions.with_columns(
            **_misses(_BEFORE, peak, (acked - peak).clip(0), since_s),
            peak=peak,
            cycle_rounds=acked / peak,
            # The alpha with which each beta leads to this peak.
            reno_alpha=(_BEFORE**2 - (RENO_BETA * peak) ** 2) / (2 * acked),
            cubic_alpha=(_BEFORE**2 - (CUBIC_BETA * peak) ** 2) / (2 * acked),
            plateaus=since_s / (peak * (1 - CUBIC_BETA) / CUBIC_C).cbrt(),
            is_usable=neighbour("cause", 1) != "timeout",
        )
        .filter("is_usable", _PEAK >= SMALLEST_PEAK, _BEFORE > 0)
        .group_by(FLOW)
        .agg(
            *_fits("peaks", _BEFORE),
            *_quartiles("reno_alpha", col("reno_alpha").fill_nan(None)),
            col("cubic_alpha", "plateaus").fill_nan(None).median(),
            # Two reductions in a row leave no time to grow between them.
            repeated_kept=(_BEFORE / _PEAK).filter(col("cycle_rounds") < 3).median(),
            cycle_share=(col("cycle_rounds") / _PEAK).median(),
        )
    )


def _steps(avoiding: pl.LazyFrame) -> pl.LazyFrame:
    """The growth from each round of congestion avoidance to the next."""
    step, previous = col("step"), col("step").shift(1)
    follows = (col("row").diff() == 1) & (col("stretch").diff() == 0)
    queued = _WINDOW * (1 - col("rtt_min_s") / col("rtt_s"))
    is_first_growth = (step - CUBIC_FIRST_GROWTH * _WINDOW).abs() <= 1
    return (
        avoiding.with_columns(
            **_misses(_WINDOW, _PEAK, col("grown"), col("since_s")),
            step=pl.when(follows).then(_WINDOW.diff()),
        )
        .with_columns(pair=step + previous, bend=(step - previous).abs())
        .group_by(FLOW)
        .agg(
            *_fits("rounds", _WINDOW),
            *_quartiles("pair", col("pair")),
            steps=step.count(),
            mean_step=step.clip(-4, 12).mean(),
            falls=(step < 0).mean(),
            stands=(step == 0).mean(),
            adds_one=(step == 1).mean(),
            adds_more=(step > 2).mean(),
            adds_one_in_two=(col("pair") == 1).mean(),
            adds_two_in_two=(col("pair") == 2).mean(),
            # Vegas stops growing once a few segments are queued.
            queued=queued.median(),
            queued_step=step.filter(queued > VEGAS_MOST_QUEUED + 2).clip(-4, 12).mean(),
            first_growths=(is_first_growth & (step > 1) & col("cut").is_null()).sum(),
            roughness=(col("bend") / _WINDOW).mean(),
        )
    )


def _stretches(avoiding: pl.LazyFrame) -> pl.LazyFrame:
    """Where each stretch of congestion avoidance starts, and its slope and curvature."""
    # Additive increase is a straight line of half the squared window against the segments acked.
    x, y, place = col("grown"), _WINDOW**2 / 2, pl.int_range(pl.len())

    def slope(chosen: pl.Expr) -> pl.Expr:
        return pl.cov(x.filter(chosen), y.filter(chosen)) / x.filter(chosen).var()

    stretches = avoiding.group_by(FLOW, "stretch", maintain_order=True).agg(
        rounds=pl.len(),
        alpha=pl.cov(x, y) / x.var(),
        early=slope(2 * place <= pl.len()),
        late=slope(2 * place >= pl.len() - 2),
        straightness=pl.corr(x, y),
        resumed=(_WINDOW.first() - 1) / _PEAK.first(),
        length_s=col("length_s").sum(),
        is_first=col("cut").first().is_null(),
    )
    is_sloped, is_curved = col("rounds") >= 3, col("rounds") >= CURVED_ROUNDS
    alpha, bend, longest = col("alpha"), col("late") - col("early"), col("rounds").arg_max()
    return (
        stretches.fill_nan(None)
        .group_by(FLOW)
        .agg(
            *_quartiles("resumed", col("resumed")),
            *_quartiles("alpha", alpha.filter(is_sloped)),
            *(
                col(name).get(longest).alias(f"longest_{name}")
                for name in ("rounds", "alpha", "early", "late", "straightness", "resumed")
            ),
            longest_s=col("length_s").get(longest),
            longest_bend=(bend / (col("early").abs() + col("late").abs())).get(longest),
            first_alpha=alpha.filter(is_sloped & col("is_first")).first(),
            mean_alpha=(alpha * col("rounds")).filter(is_sloped).sum()
            / col("rounds").filter(is_sloped).sum(),
            bend=bend.filter(is_curved).median(),
            straightness=col("straightness").filter(is_sloped).median(),
            resumed_as_reno=((col("resumed") - RENO_BETA).abs() <= TOLERANCE).mean(),
            resumed_as_cubic=((col("resumed") - CUBIC_BETA).abs() <= TOLERANCE).mean(),
        )
    )


def _pacing(history: pl.LazyFrame) -> pl.LazyFrame:
    """BBR's signs: a flight that follows the pipe and not the losses, and its cycle and drains."""
    flight, is_free = col("flight_segments"), ~col("is_limited") & ~col("cwnd_is_interpolated")
    best_bps = col("rate_bps").rolling_max(BBR_FILTER, min_samples=1).over(FLOW)
    recent = pl.max_horizontal(neighbour("flight_segments", back) for back in (1, 2, 3))
    is_calm = is_free & ~col("is_recovery") & (col("stretch").shift(3) == col("stretch"))
    is_calm &= col("stretch").shift(-1) == col("stretch")
    usual = flight.rolling_median(BBR_CYCLE + 1, min_samples=1, center=True).over(FLOW)
    swing, drained = col("swing"), col("drained")

    def echo(lag: int) -> pl.Expr:
        return (swing * swing.shift(lag)).sum() / (swing**2).sum()

    return (
        history.with_columns(
            pipes=pl.when(is_free).then(8 * col("mss") * flight / (best_bps * col("rtt_min_s"))),
            delay=pl.when(is_free).then(col("rtt_s") / col("rtt_min_s")),
            drained=pl.when(is_calm).then((flight + 1) / recent),
            swing=pl.when(is_free).then((flight / usual - 1).clip(-0.5, 0.5)).fill_nan(None),
        )
        .group_by(FLOW)
        .agg(
            *_quartiles("pipes", col("pipes")),
            *_quartiles("window", _WINDOW),
            delay=col("delay").median(),
            most_delay=col("delay").max(),
            round_count=pl.len(),
            ruled_rounds=(
                col("is_avoiding") | col("is_recovery") | col("cwnd_is_interpolated")
            ).sum(),
            round_s=col("length_s").median(),
            limited_share=col("is_limited").mean(),
            closed_share=col("lower_bound_reason").eq_missing("receiver_window").mean(),
            interpolated_share=col("cwnd_is_interpolated").mean(),
            recovery_share=col("is_recovery").mean(),
            recovery_window=_WINDOW.filter("is_recovery").median(),
            # Mathis et al.: under loss, a window times the root of the loss rate is a constant.
            mathis=_WINDOW.median()
            * (col("cut").drop_nulls().n_unique() / col("acked").sum()).sqrt(),
            deepest_drain=drained.min(),
            drains=(drained < 1 - 2 * TOLERANCE).mean(),
            rtt_probes=((flight <= BBR_LEAST_WINDOW + 1) & (drained < RENO_BETA)).sum(),
            overshoot=flight.head(2 * BBR_FILTER).max() / flight.median(),
            probes=(swing > 2 * TOLERANCE).mean(),
            swing=swing.abs().mean(),
            next_echo=echo(1),
            cycle_echo=pl.max_horizontal(echo(BBR_CYCLE + lag) for lag in (-2, -1, 0, 1)),
        )
    )
