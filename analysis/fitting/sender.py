"""The sender's increase and decrease, from its sawtooth, and so its congestion control."""

import polars as pl
from polars import col

from flowfit.analysis.fitting import algorithm, intervals
from flowfit.analysis.fitting.history import neighbour
from flowfit.analysis.fitting.signs import CUBIC_BETA, CUBIC_C, SMALLEST_PEAK
from flowfit.analysis.measured import FLOW

FEWEST_STEPS = 8
#: A sender is aggressive only beyond these: twice the share by which alpha's estimate may err, and
#: what beta's may (the bars on benchmarks/recovery.py).
ALPHA_ALLOWANCE, BETA_ALLOWANCE = 1.3, 0.05


def sawtooth(flows: pl.DataFrame, rounds: pl.DataFrame, cuts: pl.DataFrame) -> pl.DataFrame:
    """Adds `alpha`, `beta`, whether the sender `is_aggressive`, and `congestion_control`."""
    own = rounds.join(flows.select(FLOW, "mss", "vantage"), on=FLOW, maintain_order="left")
    verdicts = algorithm.name(algorithm.evidence(flows, rounds, cuts))
    flows = flows.drop("congestion_control")
    for part in (_decrease(cuts), _increase(own, cuts), verdicts):
        flows = flows.join(part, on=FLOW, how="left", maintain_order="left")
    grows_too_fast = col("alpha_low") > ALPHA_ALLOWANCE * col("standard_alpha")
    keeps_too_much = col("beta_low") > CUBIC_BETA + BETA_ALLOWANCE
    # BBR, an undone reduction or a misjudged window can give such figures too.
    is_aggressive = ((grows_too_fast | keeps_too_much) & col("seems_other")).fill_null(False)
    name = pl.when(is_aggressive).then(pl.lit("other")).otherwise("congestion_control")
    return (
        flows.with_columns(_beta())
        .with_columns(congestion_control=name.fill_null("unknown"), is_aggressive=is_aggressive)
        .drop("seems_other")
    )


def _beta() -> list[pl.Expr]:
    """The window after a cut is measured over a round, in which it has grown again."""
    peak, alpha = col("beta_peak"), col("alpha").clip(0)
    growth_error = pl.when(alpha.is_null()).then(3).otherwise(alpha / 2)
    # Both windows are known only to a segment.
    errors = (col("beta_error").fill_null(0.15), growth_error / peak, 0.7 / peak)
    beta = col("beta_seen") - alpha.fill_null(1) / peak
    # A window that rose across a reduction was misjudged, or the reduction was undone.
    # One that fell below nothing had its growth overstated.
    return intervals.around("beta", pl.when(beta.is_between(0, 1)).then(beta), *errors)


def _decrease(cuts: pl.DataFrame) -> pl.DataFrame:
    before, after = col("cwnd_before_segments"), col("cwnd_after_segments")
    kept = after / before
    fast = cuts.filter((col("cause") == "fast") & (before >= SMALLEST_PEAK) & (after > 0))
    # A sender that always gives up the same small share has a sawtooth, unlike BBR.
    spread = kept.quantile(0.8) - kept.quantile(0.2)
    habits = (
        fast.filter(~col("is_false"))
        .group_by(FLOW)
        .agg(cuts_alike=(pl.len() >= 5) & (spread <= 0.06) & (kept.quantile(0.8) <= 0.98))
    )
    is_seen = ~col("cwnd_is_lower_bound") | col("cuts_alike")
    usable = (
        fast.join(habits, on=FLOW, how="left")
        .filter(is_seen & ~(col("is_false") & (kept > 0.85)))
        # A cut that was undone, or whose end a second one hid, lies far from the others.
        .filter((kept - kept.quantile(0.5, "lower").over(FLOW)).abs() <= 0.1 + 1 / before)
    )
    beta, error = intervals.ratio("cwnd_after_segments", "cwnd_before_segments")
    return usable.group_by(FLOW).agg(
        beta_seen=beta, beta_error=error, beta_peak=before.mean(), beta_cuts=pl.len()
    )


def _increase(rounds: pl.DataFrame, cuts: pl.DataFrame) -> pl.DataFrame:
    """Each segment that is acknowledged adds alpha / cwnd, whatever a round's length.

    Each cycle between two cuts is a cluster, and a long one is several.
    """
    began = cuts.unique("row", keep="last").select(
        col("row") + 1, FLOW, "cut", "cause", cut_ns="time_ns", peak="cwnd_before_segments"
    )
    carried = col("cut", "cause", "cut_ns", "peak").forward_fill().over(FLOW)
    # A steep increase looks like slow start, which does not follow a fast recovery.
    is_avoiding = (col("phase") == "avoidance") | (
        (col("phase") == "slow_start") & (col("cause") == "fast")
    )
    is_whole = (neighbour("cut", -1).eq_missing(col("cut"))) & (col("pause_s") == 0)
    is_seen = ~col("cwnd_is_lower_bound") & ~col("cwnd_is_interpolated")
    since_s = (col("start_time_ns") - col("cut_ns")) / 1e9
    plateau_s = (col("peak") * (1 - CUBIC_BETA) / CUBIC_C).cbrt()
    # Fast convergence brings the plateau forward, and so the probing beyond it.
    away_s = pl.max_horizontal(plateau_s - since_s, since_s - 0.8 * plateau_s)
    cubic = 3 * CUBIC_C * away_s**2 * col("length_s")
    steps = (
        rounds.join(began, on=[FLOW, "row"], how="left", maintain_order="left")
        .with_columns(carried, intervals.block_of(col("number"), pl.len().over(FLOW)))
        .with_columns(window=pl.when(is_avoiding & is_whole & is_seen).then("cwnd_segments"))
        .with_columns(step=col("window") - neighbour("window", 1))
        # An undone cut is a jump, not growth.
        .filter(col("step").abs() <= 4 + 3 * col("step").median().over(FLOW).abs())
        .group_by(FLOW, "vantage", "cut", "block", maintain_order=True)
        .agg(
            growth=(col("step") * (col("window") - col("step") / 2)).sum(),
            acked=(col("delivered_bytes") / col("mss")).sum(),
            steps=pl.len(),
            windows=col("window").sum(),
            # Before any cut, CUBIC's curve starts at an unknown time.
            standard=pl.max_horizontal(1, cubic.fill_null(col("window") / 2)).sum(),
        )
    )
    alpha, error = intervals.ratio("growth", "acked")
    count = col("steps").sum()
    # The flight falls short of the window by up to a segment, or two if ACKs are delayed.
    rounding = 2 * alpha * count / col("windows").sum()
    # The replay of the sender is least sure around a recovery, and errs alike in each cycle.
    unsure = pl.when(col("vantage").first() == "sender").then(0.5).otherwise(1.5)
    ends = unsure * col("cut").n_unique() / count
    return (
        steps.group_by(FLOW)
        .agg(
            *intervals.around("alpha", alpha, error, rounding, ends),
            alpha_steps=count,
            standard_alpha=col("standard").sum() / count,
        )
        .filter(col("alpha_steps") >= FEWEST_STEPS, col("alpha") > 0)
    )
