"""Padhye, Firoiu, Towsley and Kurose, "Modeling TCP Throughput: A Simple Model and its Empirical
Validation"."""

import math

from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_loss_rate, require_positive

__all__ = ["throughput_bps"]


@elementwise
def throughput_bps(
    *,
    mss_bytes: float,
    rtt_s: float,
    loss_rate: float,
    rto_s: float,
    rounds_per_increment: float = 1,
    max_window_segments: float | None = None,
) -> float:
    """The paper's approximate model, in segments a second the smaller of Wmax / RTT and

        1 / (RTT sqrt(2 b p / 3) + T0 min(1, 3 sqrt(3 b p / 8)) p (1 + 32 p^2))

    `loss_rate` (p) and `rounds_per_increment` (b) are as in `mathis.throughput_bps`. `rto_s` (T0)
    is the first timeout, and `max_window_segments` (Wmax) the receiver's limit, if it has one.

    It holds for a Reno sender that always has data, and adds timeouts to the square-root law. It
    assumes that a loss takes the rest of its round with it, and no SACK, so it overstates the
    timeouts of a modern sender.
    """
    require_positive(
        mss_bytes=mss_bytes, rtt_s=rtt_s, rto_s=rto_s, rounds_per_increment=rounds_per_increment
    )
    require_loss_rate(loss_rate)
    p, b = loss_rate, rounds_per_increment
    avoiding = rtt_s * math.sqrt(2 * b * p / 3)
    waiting = rto_s * min(1, 3 * math.sqrt(3 * b * p / 8)) * p * (1 + 32 * p**2)
    segments_per_s = 1 / (avoiding + waiting)
    if max_window_segments is not None:
        require_positive(max_window_segments=max_window_segments)
        segments_per_s = min(segments_per_s, max_window_segments / rtt_s)
    return 8 * mss_bytes * segments_per_s
