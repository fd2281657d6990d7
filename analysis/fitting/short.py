"""Cardwell's and Mitzenmacher's models for the flows that are too small for the steady-state ones.

Both are of one transfer, from its first segment to its last ACK. A flow may be several with pauses
between, as in a dialogue, so they are applied to its largest. They get its size, its first flight
and the flow's loss and minimum RTT, and no other time.
"""

import functools
from collections.abc import Callable

import polars as pl
from polars import col

from flowfit.analysis import store
from flowfit.analysis.fitting.history import neighbour
from flowfit.analysis.fitting.profile import MIN_RTO_S
from flowfit.analysis.measured import FLOW
from flowfit.models import cardwell, transfer_time

#: The mean of so many trials is good to a few percent.
TRIALS = 200
#: A few losses in a few segments give a rate at which neither model's mean is of any use.
MOST_LOSS_RATE = 0.25
#: The limits of `transfer_time.Reno`.
_MOST_SEGMENTS = _MOST_ROUNDS = 100_000
#: Inputs are rounded in steps of this, on a logarithmic scale, so that flows share their results.
_STEP = 0.05
_INPUTS = ["transfer_segments", "first_flight_segments", "most_segments", "p", "rto_rtts"]


def predictions(flows: pl.DataFrame, rounds: pl.DataFrame) -> pl.DataFrame:
    """Their rows of that table. A flow with no RTT or no ACKs has none."""
    short = flows.filter(
        ~col("is_bulk"), col("obstacle").is_null(), col("rtt_min_s") > 0, col("goodput_bps") > 0,
        col("mss") > 0, col("loss_episodes").is_not_null(),
    )  # fmt: skip
    known = short.select(FLOW, "mss", "transfer_time_s", least_rtt_s="rtt_min_s")
    cases = _cases(short, _largest_transfers(rounds.join(known, on=FLOW)))
    distinct = cases.select(_INPUTS).unique()
    parts = [store.frame("predictions", [])]
    for name, model in _MODELS.items():
        rtts = pl.Series("rtts", [model(*inputs) for inputs in distinct.rows()], pl.Float64)
        time_s = col("rtts") * col("rtt_min_s")
        # The rest of the flow's time stays as it was measured.
        rest_s = (col("transfer_time_s") - col("measured_s")).clip(0)
        parts.append(
            cases.join(distinct.with_columns(rtts), on=_INPUTS, maintain_order="left").select(
                FLOW, "transfer_segments", "first_flight_segments", "measured_s",
                model=pl.lit(name), predicted_s=time_s, measured_bps="goodput_bps",
                predicted_bps=col("goodput_bps") * col("transfer_time_s") / (rest_s + time_s),
            )
        )  # fmt: skip
    return pl.concat(parts, how="diagonal")


def _largest_transfers(rounds: pl.DataFrame) -> pl.DataFrame:
    """A transfer is a run of rounds in all but the last of which the sender had more to send."""
    ran_out = col("lower_bound_reason").is_in(["application", "held_back"]).fill_null(False)
    is_partial = (col("delivered_bytes") < col("mss")) & col("phase").ne_missing("recovery")
    # The flow's last round goes on until its FIN is acknowledged, which may be a round trip later.
    since_s = (col("start_time_ns") - col("start_time_ns").min().over(FLOW)) / 1e9
    left_s = pl.max_horizontal(col("transfer_time_s") - since_s, "least_rtt_s")
    rounds = rounds.sort("row").with_columns(
        is_last=ran_out | is_partial | (col("pause_s") > 0).fill_null(True),
        length_s=pl.min_horizontal("length_s", pl.when(col("pause_s").is_null()).then(left_s)),
    )
    starts = neighbour("is_last", 1).fill_null(True)
    return (
        rounds.group_by(FLOW, transfer=starts.cum_sum())
        .agg(
            delivered=col("delivered_bytes").sum(),
            first_flight=col("sent_segments").first(),
            measured_s=col("length_s").sum(),
        )
        .filter(col("delivered") > 0, col("measured_s") > 0)
        .sort(FLOW, -col("delivered"), "transfer")
        .unique(FLOW, keep="first", maintain_order=True)
    )


def _cases(flows: pl.DataFrame, transfers: pl.DataFrame) -> pl.DataFrame:
    def coarse(value: pl.Expr) -> pl.Expr:
        return ((value.log() / _STEP).round() * _STEP).exp()

    def segments(size: pl.Expr) -> pl.Expr:
        return (size / col("mss")).ceil().cast(pl.Int64).clip(1)

    size, first = col("transfer_segments"), col("first_flight_segments")
    window = (col("receiver_window_max_bytes") // col("mss")).fill_null(size)
    loss_rate = (col("loss_episodes") / col("sent_segments")).clip(0, MOST_LOSS_RATE)
    return (
        flows.join(transfers, on=FLOW, maintain_order="left")
        .with_columns(transfer_segments=segments(col("delivered")))
        .filter(size <= _MOST_SEGMENTS)
        .with_columns(first_flight_segments=pl.min_horizontal(col("first_flight").clip(1), size))
        .with_columns(
            most_segments=pl.max_horizontal(first, pl.min_horizontal(window, size)),
            p=pl.when(loss_rate > 0).then(coarse(loss_rate)).otherwise(0.0),
            rto_rtts=pl.when(loss_rate > 0)
            .then(coarse(1 + MIN_RTO_S / col("rtt_min_s")))
            .otherwise(2.0),
        )
    )


def _cardwell(segments: int, first: int, most: int, p: float, rto_rtts: float) -> float:
    latency = cardwell.latency(
        segments=segments,
        rtt_s=1,
        loss_rate=p,
        rto_s=rto_rtts,
        initial_window_segments=first,
        max_window_segments=most,
    )
    return latency.total_s


@functools.cache
def _mitzenmacher(segments: int, first: int, most: int, p: float, rto_rtts: float) -> float:
    # Linux counts the bytes that an ACK covers, so its delayed ACKs do not slow its growth.
    reno = transfer_time.Reno(
        False, first, max(2, most), most, min(max(2, round(rto_rtts)), _MOST_ROUNDS)
    )
    loss = transfer_time.Loss.bernoulli(p)
    return float(transfer_time.sample(segments, loss, reno, TRIALS if p else 1).rounds.mean())


#: Each gives a time in RTTs from `_INPUTS`.
_MODELS: dict[str, Callable[[int, int, int, float, float], float]] = {
    "cardwell": _cardwell,
    "transfer_time": _mitzenmacher,
}
