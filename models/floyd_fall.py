"""Floyd and Fall, "Promoting the Use of End-to-End Congestion Control in the Internet"."""

import math

from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_loss_rate, require_positive

__all__ = ["peak_window_segments", "throughput_bps"]


@elementwise
def peak_window_segments(loss_rate: float) -> float:
    """The peak W of a sawtooth that loses one of each cycle's 3 W^2 / 8 segments."""
    require_loss_rate(loss_rate)
    return math.sqrt(8 / (3 * loss_rate))


@elementwise
def throughput_bps(*, mss_bytes: float, rtt_s: float, peak_window_segments: float) -> float:
    """0.75 W MSS / RTT: the mean of a window that climbs from W / 2 to W.

    It holds for a Reno sender with a steady RTT and no timeouts, whatever makes it halve. With W
    from a loss rate, it is the most that a conforming sender gets, and equals Mathis's law.
    """
    require_positive(mss_bytes=mss_bytes, rtt_s=rtt_s, peak_window_segments=peak_window_segments)
    return 8 * mss_bytes * 0.75 * peak_window_segments / rtt_s
