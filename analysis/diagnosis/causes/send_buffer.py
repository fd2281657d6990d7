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
#: Or at least by this share, from the first half of that time to the second.
CREEPS = 0.02
#: A capped flight leaves one long wait in each round trip, of this share of it or more. A timer
#: whose period divides the RTT leaves several short ones.
WAIT_RTTS, FEWEST_WAITS = 0.2, 4
WAITS = (Wait.REFILL, Wait.ACK)


def _is_level(side: Side) -> Mask:
    """The intervals at a flight that the sender never passed, although nothing had reduced it."""
    flights, segment = side.flow.intervals.flight_bytes.astype(float), side.flow.segment_bytes
    (top,) = statistics.quantiles(flights, side.flow.busy_s, 0.8)
    is_level = (np.abs(flights - top) <= LEVEL * top) & (top >= 2 * segment)
    first, last = map(statistics.median, np.array_split(flights[is_level], 2))
    lasts = is_level.sum() >= max(FEWEST_LEVEL * (1 + len(side.path.episodes)), len(flights) / 2)
    return np.asarray(is_level & (lasts and abs(last - first) <= max(CREEPS * top, segment / 2)))


def _is_in_whole_writes(side: Side) -> bool:
    """Whether most rounds carried the same power of two, as a timer's blocks do."""
    sizes = side.flow.intervals.sent_bytes
    usual = int(statistics.interpolated(sizes, 0.5))
    return usual > 0 and usual.bit_count() == 1 and bool(np.mean(sizes == usual) > 1 / 2)


def claim(side: Side) -> Floats | None:
    flow = side.flow
    if len(flow.busy_s) < 2 or flow.turns > len(flow.busy_s) / 2:
        return None
    taken_s = np.zeros(len(flow.busy_s))
    # A program that writes on a timer also follows an ACK now and then.
    refill_s, count = side.left(Wait.REFILL).sum(), flow.count_of(Wait.REFILL)
    is_rule = count >= FEWEST_WAITS and refill_s > side.left(Wait.PAUSE).sum()
    if is_rule and refill_s / count >= WAIT_RTTS * side.path.rtt_s:
        taken_s += side.take_with_bursts([Wait.REFILL, Wait.NAGLE])
    # Its writes may also end on whole segments.
    least_s = max(side.left(Wait.PACE, Wait.PAUSE).sum(), WAIT_RTTS * flow.busy_s.sum())
    if len(flow.busy_s) >= FEWEST_LEVEL and side.left(Wait.ACK).sum() > least_s:
        taken_s += side.take([Wait.ACK, Wait.PACE, Wait.STREAM], _is_level(side))
    return side.cap(CAUSE.name, CAUSE.limited_by, taken_s)


def explain(side: Side, taken_s: Floats) -> Explanation:
    said = (
        f"The {side.role} sent more only when ACKs arrived, although TCP's windows had room. That"
        f" kept the data in flight{wording.flight(side, taken_s)}.{wording.room(side, taken_s)}"
    )
    if (
        not side.has_handshake
        and not side.flow.is_at_sender
        and side.flow.time_in(Wait.REFILL).any()
    ):
        doubt = (
            "Without an RTT from the handshake, a program that writes on a timer looks the same. To"
            " check, capture at the sender."
        )
        return Explanation(said, side.flow.frames(WAITS), "uncertain", doubt)
    if _is_in_whole_writes(side):
        doubt = (
            "A program that writes on a timer, about once per RTT, looks the same. `ss -tm` at the"
            " sender shows whether the buffer is full."
        )
        return Explanation(said, side.flow.frames(WAITS), "uncertain", doubt)
    if side.flow.window_scale is None:
        doubt = (
            "The receive window could be the limit instead, since its scale factor was not"
            " captured. To check, capture the handshake too."
        )
        return Explanation(said, side.flow.frames(WAITS), "uncertain", doubt)
    return Explanation(said, side.flow.frames(WAITS), "inferred")


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    needed = wording.needed_window(side)
    change = "enlarge the send buffer" + (f" to {units.size(needed)}" if needed else "")
    value = f"{2 * needed} or more" if needed else "several times the data in flight"
    how = (
        f"On the {side.role}, remove any SO_SNDBUF, which turns autotuning off, and set the third"
        f" value of net.ipv4.tcp_wmem to {value}."
    )
    larger = Remedy(
        "enlarge_send_buffer", change, how, savings.lifted(side, CAUSE.name, taken_s), needed
    )
    return [larger, rtt_remedy.for_a_window(side, CAUSE.name, taken_s)]


CAUSE = Cause("send_buffer", "application", WAITS, claim, explain, remedies)
