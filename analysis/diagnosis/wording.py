"""Phrases that several causes use."""

from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats
from flowfit.base import units

AT_THE_SENDER = "A capture at the sender would show whether there is a queue."
ALL_TRAFFIC = "To check, capture all traffic on the link."
A_LONGER_ONE = "To check, capture a longer transfer."
#: Beside a wait that is this share of all, the others are not worth counting.
NEARLY_ALL = 0.99


def room(side: Side, taken_s: Floats) -> str:
    """A sentence on the link, if that is known to be faster than the flow was in this time."""
    link = side.path.link.rate_bps
    if link and link.low > side.rate_in(taken_s):
        return f" The link could carry {units.rate(link.value)}."
    return ""


def waits(count: int, time_s: float, longest_s: float) -> str:
    """As in "3 times, for 2.10 s in all (the longest 900 ms)"."""
    if count <= 1 or longest_s >= NEARLY_ALL * time_s:
        return f"for {units.duration(time_s)}"
    most = units.duration(min(time_s, longest_s))
    return f"{units.count(count, 'time')}, for {units.duration(time_s)} in all (the longest {most})"


def flight(side: Side, taken_s: Floats, window_bytes: int | None = None) -> str:
    """As in "at 64.0 kB, which gave 5.00 Mbit/s at a minimum RTT of 100 ms". The flight is an
    estimate, and is never said to exceed the window that held it."""
    size, rate_bps, rtt_s = side.flight_in(taken_s), side.rate_in(taken_s), side.flow.rtt_min_s
    size = min(size, window_bytes or size)
    if not rtt_s or 8 * size / rtt_s < rate_bps:
        return f" low, and the rate at {units.rate(rate_bps)}"
    return (
        f" at {units.size(size)}, which gave {units.rate(rate_bps)} at a minimum RTT of"
        f" {units.duration(rtt_s)}"
    )


def needed_window(side: Side) -> int | None:
    """Twice the pipe, which leaves room for a recovery."""
    link, rtt_s = side.path.link.rate_bps, side.flow.rtt_min_s
    if (
        not (link and rtt_s)
        or (size := 2 * link.value * rtt_s / 8) <= side.flow.intervals.flight_bytes.max()
    ):
        return None
    return int(float(f"{size:.2g}"))


def loss(side: Side) -> str:
    """As in "lost 1.20% of its data"."""
    flow = side.flow
    if not flow.lost_segments:
        return "had to retransmit"
    share = min(1, flow.loss_rate or 1)
    return f"lost {units.percent(share)} of its data"


def first_drops(side: Side) -> list[int]:
    """The frames that repaired the first losses."""
    frames = side.flow.drops.frame if len(side.flow.drops.frame) else side.flow.stalls.to_frame
    return sorted(set(frames[:3].tolist()))
