"""Mitzenmacher and Rajaraman's distribution of transfer times, from a flow's fitted loss process.

One flow is one transfer, so it is cut into stretches of equal size, and their times in rounds are
set against the model's for a transfer that begins at the flow's usual window.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
import polars as pl

from flowfit.analysis.fitting.profile import MIN_RTO_S, NotApplicableError, Profile, coarse
from flowfit.analysis.measured import FLOW
from flowfit.models import transfer_time
from flowfit.models.transfer_time import Distribution, Loss, Reno

TRIALS = 500
FEWEST_STRETCHES = 16
SMALLEST, LARGEST = 64, 1024


class Modelled(NamedTuple):
    segments: int
    rounds: Distribution
    #: The mean time over that under Bernoulli loss.
    correction_factor: float


def progress(flows: pl.DataFrame, rounds: pl.DataFrame) -> pl.DataFrame:
    """Adds the bytes and the time so far after each round, where the model may apply."""
    chosen = flows.filter("is_bulk", limited_by="loss", congestion_control="reno").select(FLOW)
    so_far = (
        rounds.join(chosen, on=FLOW, maintain_order="left")
        .group_by(FLOW)
        .agg(
            delivered_so_far=pl.col("delivered_bytes").cum_sum(),
            time_so_far_s=pl.col("span_s").cum_sum(),
        )
    )
    return flows.join(so_far, on=FLOW, how="left")


def modelled(flow: Profile, p: float | None = None) -> Modelled:
    if flow["congestion_control"] != "reno":
        raise NotApplicableError("the model is for Reno, and the sender may not be Reno")
    if flow["limited_by"] != "loss":
        raise NotApplicableError("loss is not what limits the flow")
    if flow["p"] is None:
        raise NotApplicableError("too few losses")
    if not (flow["rtt_s"] and flow["mss"]):
        raise NotApplicableError("the RTT or the segment size is unknown")
    longest = flow["unique_bytes"] / flow["mss"] / FEWEST_STRETCHES
    if longest < SMALLEST:
        raise NotApplicableError("the flow is too short")
    segments, p = min(LARGEST, 2 ** int(math.log2(longest))), coarse(p or flow["p"], 0.04)
    q, timeout_rounds = _continuation(flow, p), _timeout_rounds(flow["rtt_s"])
    # Linux counts the bytes that an ACK covers, so its delayed ACKs do not slow its growth.
    settings = (segments, timeout_rounds, (flow["alpha"] or 1) < 0.65)
    own, plain = _sampled(p, q, *settings), _sampled(p, p, *settings)
    return Modelled(segments, own, own.mean / plain.mean)


def measured(flow: Profile, segments: int) -> Distribution:
    """The stretches' times, in RTTs."""
    delivered, times_s = np.array(flow["delivered_so_far"]), np.array(flow["time_so_far_s"])
    marks = np.arange(delivered[0], delivered[-1], segments * flow["mss"])
    return Distribution.of(np.diff(np.interp(marks, delivered, times_s)) / flow["rtt_s"])


def of_group(losses: Profile, flows: pl.DataFrame) -> dict[str, float]:
    """For whole transfers of about one size, from a group's pooled loss process."""
    segments = pl.col("unique_bytes") / pl.col("mss")
    alike = flows.filter(
        (segments / segments.median() - 1).abs() <= 0.1,
        pl.col("congestion_control").is_in(["reno", "unknown"]).mean() >= 0.5,
        pl.col("transfer_time_s") > 0,
        pl.col("rtt_s") > 0,
    )
    if len(alike) < FEWEST_STRETCHES:
        raise NotApplicableError(f"under {FEWEST_STRETCHES} transfers of one size may be Reno's")
    size, rtt_s = alike.select(segments.median().ceil(), pl.col("rtt_s").median()).row(0)
    if size > 100 * LARGEST:
        raise NotApplicableError("the transfers are so long that each has a fit of its own")
    p, reno = losses["p"], Reno(False, 10, 100_000, 100_000, _timeout_rounds(rtt_s))
    own, plain = (
        transfer_time.sample(int(size), Loss(p, q), reno, TRIALS).distribution
        for q in (_continuation(losses, p), p)
    )
    times = Distribution.of(alike["transfer_time_s"] / alike["rtt_s"])
    return summary(Modelled(int(size), own, own.mean / plain.mean), times)


def summary(model: Modelled, times: Distribution) -> dict[str, float]:
    return {
        "stretch_segments": model.segments,
        "mean_rounds": model.rounds.mean,
        "sd_rounds": model.rounds.sd,
        "p95_rounds": model.rounds.quantile(0.95),
        "measured_mean_rounds": times.mean,
        "measured_sd_rounds": times.sd,
        "correction_factor": model.correction_factor,
        "distance": times.distance(model.rounds),
    }


def _continuation(flow: Profile, p: float) -> float:
    by_model = {"bernoulli": p, "correlated": round(flow["q"], 1), "drop_tail": 1}
    return float(by_model[flow["loss_model"]])


def _timeout_rounds(rtt_s: float) -> int:
    return max(2, round(coarse(1 + MIN_RTO_S / rtt_s, 0.2)))


@functools.cache
def _sampled(p: float, q: float, segments: int, timeout_rounds: int, is_slow: bool) -> Distribution:
    window = max(2, round(math.sqrt((0.75 if is_slow else 1.5) / p)))
    reno = Reno(is_slow, window, window, 100 * window, timeout_rounds)
    return transfer_time.sample(segments, Loss(p, q), reno, TRIALS).distribution
