"""Mathis, Semke, Mahdavi and Ott, "The Macroscopic Behavior of the TCP Congestion Avoidance
Algorithm"."""

import math

from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_loss_rate, require_positive

__all__ = ["throughput_bps"]


@elementwise
def throughput_bps(
    *, mss_bytes: float, rtt_s: float, loss_rate: float, rounds_per_increment: float = 1
) -> float:
    """The square-root law: MSS / RTT x sqrt(3 / (2 b p)).

    `loss_rate` (p) counts halvings of the window per segment, so several losses in one window
    are one. `rounds_per_increment` (b) is 1 for a sender that counts acknowledged bytes, as Linux
    does, and 2 for one that counts delayed ACKs.

    It holds for a Reno sender that always has data, is not limited by the receiver and has no
    timeouts, which in practice means p below about 2%.
    """
    require_positive(mss_bytes=mss_bytes, rtt_s=rtt_s, rounds_per_increment=rounds_per_increment)
    require_loss_rate(loss_rate)
    return 8 * mss_bytes / rtt_s * math.sqrt(3 / (2 * rounds_per_increment * loss_rate))
