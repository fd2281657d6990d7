"""CUBIC's response function: RFC 9438, section 5.1."""

import math

from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_loss_rate, require_positive

__all__ = ["mean_window_segments", "throughput_bps"]


@elementwise
def mean_window_segments(
    *, rtt_s: float, loss_rate: float, c: float = 0.4, beta: float = 0.7
) -> float:
    """The larger of (C (3 + beta) / (4 (1 - beta)))^(1/4) (RTT / p)^(3/4) and Reno's sqrt(1.5 / p).

    `loss_rate` (p) counts reductions of the window per segment. It holds for periodic loss, a
    sender that always has data, and no timeouts. Random loss gives a somewhat larger window.
    """
    require_positive(rtt_s=rtt_s, c=c)
    require_loss_rate(loss_rate)
    if not 0 < beta < 1:
        raise ValueError(f"beta must be above 0 and below 1, not {beta}")
    cubic = math.pow(c * (3 + beta) / (4 * (1 - beta)) * (rtt_s / loss_rate) ** 3, 1 / 4)
    return max(cubic, math.sqrt(1.5 / loss_rate))


@elementwise
def throughput_bps(
    *, mss_bytes: float, rtt_s: float, loss_rate: float, c: float = 0.4, beta: float = 0.7
) -> float:
    """`mean_window_segments` each round trip."""
    require_positive(mss_bytes=mss_bytes)
    window = mean_window_segments(rtt_s=rtt_s, loss_rate=loss_rate, c=c, beta=beta)
    return 8 * mss_bytes * window / rtt_s
