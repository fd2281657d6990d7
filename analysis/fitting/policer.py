"""Whether a flow's losses are a policer's, and that policer's rate and burst."""

import polars as pl
from polars import col

from flowfit.analysis.fitting import intervals
from flowfit.analysis.fitting.history import FLOW, neighbour
from flowfit.analysis.fitting.path import FULL, TRAIN_ERROR

FEWEST_POLICED_CUTS = 3


def bucket(flows: pl.DataFrame, rounds: pl.DataFrame, real: pl.DataFrame) -> pl.DataFrame:
    """Adds whether the flow `is_policed`, `token_bps` and `burst_bytes`, from its `real` cuts."""
    return (
        flows.join(_token_rates(real), on=FLOW, how="left")
        .with_columns(is_policed=_is_policed())
        # The plateau of a policed flow is not the link's.
        .with_columns(pl.when(~col("is_policed") | ~col("is_saturated")).then(col("^capacity_.*$")))
        .pipe(_with_burst, rounds)
    )


def _token_rates(real: pl.DataFrame) -> pl.DataFrame:
    """A bucket is empty at each loss, so what passes between two is what it gained in that time
    (Flach et al., "An Internet-Wide Analysis of Traffic Policing"), or less if it overflowed."""
    steps = (
        real.with_columns(
            # Over a single round trip, the bytes would be counted too roughly.
            span=(col("row") - col("row").min().over(FLOW)) // 4
        )
        .unique([FLOW, "span"], keep="first", maintain_order=True)
        .with_columns(
            bits=8 * (col("delivered") - neighbour("delivered", 1)),
            time_s=(col("time_ns") - neighbour("time_ns", 1)) / 1e9,
        )
        .filter(col("time_s") > 0)
        .with_columns(step_bps=col("bits") / col("time_s"))
    )
    step = col("step_bps")
    usual = steps.filter((step / step.median().over(FLOW) - 1).abs() <= 0.2)
    rate, error = intervals.ratio("bits", "time_s")
    rates = usual.group_by(FLOW).agg(intervals.around("token_bps", rate, error, 0.02 * rate))
    spreads = {"token_spread": intervals.spread(step), "gap_spread": intervals.spread(col("bits"))}
    return steps.group_by(FLOW).agg(**spreads, steps=pl.len()).join(rates, on=FLOW)


def _is_policed() -> pl.Expr:
    """Losses come in bursts or regularly, at a steady rate of delivery, and with no queue."""
    # Gaps between random losses have a spread of 1.6, and those of periodic loss have none.
    is_regular = (col("steps") >= 12) & col("gap_spread").is_between(0.08, 0.6)
    has_queue = (col("queued_rounds") >= 0.1 * col("rounds")) | col("overflows") | col("is_shared")
    is_at_train = (col("packet_train_bps") / col("token_bps") - 1).abs() <= TRAIN_ERROR
    is_slowed = (col("rtt_median_s") >= 1.25 * col("rtt_min_s")).fill_null(False)
    has_queue |= (is_at_train & (col("hidden_share") >= 0.3)).fill_null(False)
    has_queue |= (col("delayed_share") >= 0.5) & is_slowed
    is_below_link = col("token_bps") < FULL * col("capacity_bps")
    return (
        (col("steps") >= FEWEST_POLICED_CUTS - 1)
        & (col("token_spread") <= 0.2)
        & ((col("usual_lost") >= 2) | is_regular)
        & (~has_queue | (is_below_link & (col("full_share") < 0.5) & ~col("is_shared")))
    ).fill_null(False)


def _with_burst(flows: pl.DataFrame, rounds: pl.DataFrame) -> pl.DataFrame:
    """The burst is the most by which any stretch of the flow outran the token rate. A round's
    packets may have come at once or spread over it, which makes the interval."""
    policed = flows.filter("is_policed").select(FLOW, "token_bps")
    gained = col("token_bps") / 8 * col("span_s")
    surplus = (col("delivered_bytes") - gained).cum_sum()
    rise = surplus - surplus.cum_min().clip(None, 0)
    bursts = (
        rounds.join(policed, on=FLOW, maintain_order="left")
        .group_by(FLOW)
        .agg(least=rise.head(100).max(), gained=gained.median())
    )
    least, most = col("least"), col("least") + col("gained")
    burst = intervals.between("burst_bytes", (least + most) / 2, 0.9 * least, 1.1 * most)
    return flows.join(bursts.select(FLOW, *burst), on=FLOW, how="left")
