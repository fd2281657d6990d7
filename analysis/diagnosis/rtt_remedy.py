"""Halving the RTT, which several causes offer. Their savings add up."""

from flowfit.analysis.diagnosis import savings
from flowfit.analysis.diagnosis.cause import Remedy
from flowfit.analysis.diagnosis.savings import Saving
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats
from flowfit.base import units

CHANGE, HOW = "halve the RTT", "Use a nearer server, cache or proxy, or a shorter route."


def saving_so_much(side: Side, saving: Saving, also: str = "") -> Remedy:
    half_s = side.flow.rtt_min_s and side.flow.rtt_min_s / 2
    change = f"halve the minimum RTT to {units.duration(half_s)}" if half_s else CHANGE
    how = f"{HOW} {also}".strip()
    return Remedy("halve_rtt", change, how, saving, half_s)


def for_round_trips(side: Side, time_s: float, also: str = "") -> Remedy:
    """The time is that of whole round trips. The least RTT includes the time to send a packet,
    which does not shrink with the distance."""
    link = (
        side.path.link.rate_bps if side.flow.intervals.packets.sum() > 2 * side.flow.turns else None
    )
    packet_s = 8 * side.flow.segment_bytes / link.value if link and link.value else 0
    fixed = min(1, max(0.05, packet_s / (side.path.rtt_s or 1)))
    return saving_so_much(
        side, Saving(time_s / 2, time_s / 2 * (1 - fixed), time_s / 2 * 1.02), also
    )


def for_a_window(side: Side, cause: str, taken_s: Floats) -> Remedy:
    """A capped flight goes twice as often, less what queues and delayed ACKs add to the RTT."""
    flight, rate_bps = side.flight_in(taken_s), side.rate_in(taken_s)
    round_s = max(side.path.rtt_s, 8 * flight / rate_bps if rate_bps else 0)
    factor = round_s / (round_s - side.path.rtt_s / 2) if round_s else 2
    return saving_so_much(
        side, savings.scaled(side, cause, taken_s, (factor, min(factor, 1.5), 2.05))
    )


def for_a_sawtooth(side: Side, cause: str, taken_s: Floats) -> Remedy:
    """A window that grows to the same size between reductions goes up to twice as often. CUBIC's
    rate goes with only the fourth root of the RTT (RFC 9438 section 5.1)."""
    return saving_so_much(side, savings.scaled(side, cause, taken_s, (2**0.625, 2**0.25, 2)))
