"""The data in flight is capped at the sender, and each ACK releases more."""

import numpy as np

from flowfit.analysis.diagnosis import rtt_remedy, savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Mask, Wait
from flowfit.base import units

#: A flight within this of its usual size has not grown. A writer wakes when a third is free.
LEVEL = 0.1
#: Any congestion window that is in use grows by more than that within so many intervals.
FEWEST_LEVEL = 12
#: A capped flight leaves one long wait in each round trip, of this share of it or more. A timer
#: whose period divides the RTT leaves several short ones.
WAIT_RTTS, FEWEST_WAITS = 0.2, 4
WAITS = (Wait.REFILL, Wait.ACK)


def _is_level(side: Side) -> Mask:
    """The intervals at a flight that the sender never passed, although nothing had reduced it."""
    flight = side.flow.intervals.flight_bytes
    (top,) = statistics.quantiles(flight.astype(float), side.flow.busy_s, 0.8)
    is_level = (np.abs(flight - top) <= LEVEL * top) & (top >= 2 * side.flow.segment_bytes)
    first, last = (
        statistics.median(part.astype(float)) for part in np.array_split(flight[is_level], 2)
    )
    is_flat = is_level.sum() >= max(FEWEST_LEVEL, len(flight) / 2) and abs(last - first) <= max(
        0.02 * top, side.flow.segment_bytes / 2
    )
    return np.asarray(is_level & is_flat & (len(side.path.episodes) < is_level.sum() / 16))


def claim(side: Side) -> Floats | None:
    if len(side.flow.busy_s) < 2 or side.flow.turns > len(side.flow.busy_s) / 2:
        return None
    taken_s = np.zeros(len(side.flow.busy_s))
    refill_s, pause_s = side.left(Wait.REFILL).sum(), side.left(Wait.PAUSE).sum()
    # A program that writes on a timer also follows an ACK now and then.
    count = side.flow.count_of(Wait.REFILL)
    if (
        refill_s > pause_s
        and count >= FEWEST_WAITS
        and refill_s / count >= WAIT_RTTS * side.path.rtt_s
    ):
        taken_s = side.take_with_bursts([Wait.REFILL, Wait.NAGLE])
    if (
        side.left(Wait.ACK).sum()
        > max(side.left(Wait.PACE, Wait.PAUSE).sum(), WAIT_RTTS * side.flow.busy_s.sum())
        and (is_level := _is_level(side)).any()
    ):
        taken_s = taken_s + side.take([Wait.ACK, Wait.PACE, Wait.STREAM], is_level)
    return side.cap(CAUSE.name, CAUSE.limited_by, taken_s)


def explain(side: Side, taken_s: Floats) -> Explanation:
    said = (
        f"The {side.role} sent more only when ACKs arrived, and nothing had reduced its window. Something there kept the "
        f"data in flight{wording.flight(side, taken_s)}.{wording.room(side, taken_s)}"
    )
    if (
        side.connection.handshake_retries is None
        and side.flow.vantage != "sender"
        and side.flow.time_in(Wait.REFILL).any()
    ):
        doubt = "A program that writes on a timer looks the same without the handshake's RTT. A capture at the sender would tell."
        return Explanation(said, side.flow.frames(WAITS), "uncertain", doubt)
    if side.flow.window_scale is None:
        doubt = "The receiver's window could be the cap, since its scale is unknown. A capture with the handshake would tell."
        return Explanation(said, side.flow.frames(WAITS), "uncertain", doubt)
    return Explanation(said, side.flow.frames(WAITS), "inferred")


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    needed = wording.needed_window(side)
    change = "enlarge the send buffer" + (f" to {units.size(needed)}" if needed else "")
    value = f"{2 * needed} or more" if needed else "several times the data in flight"
    how = f"On the {side.role}, remove any SO_SNDBUF, which turns autotuning off, and make the third value of net.ipv4.tcp_wmem {value}."
    larger = Remedy(
        "enlarge_send_buffer", change, how, savings.lifted(side, CAUSE.name, taken_s), needed
    )
    return [larger, rtt_remedy.for_a_window(side, CAUSE.name, taken_s)]


CAUSE = Cause("send_buffer", "application", WAITS, claim, explain, remedies)
