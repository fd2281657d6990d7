"""The sender writes or paces at its own rate."""

import numpy as np

from flowfit.analysis.diagnosis import savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import SENDING, Floats, Mask, Wait
from flowfit.base import units

#: A timer keeps a rate to within this and a packet an interval, and seldom passes it by the second.
STEADY, PASSES = 0.03, 0.15
#: A rate is the sender's own if it holds for this share of the time, and so many intervals.
LASTS, FEWEST_STEADY = 0.5, 8
DRY = (Wait.PAUSE, Wait.REFILL, Wait.NAGLE)


def _is_paced(side: Side) -> Mask:
    """The intervals at a rate that the flow keeps to and does not pass."""
    flow = side.flow
    sizes, times_s = flow.intervals.sent_bytes + flow.intervals.retransmitted_bytes, flow.own_s
    rates, left_s = statistics.ratio(sizes, times_s), side.left(*SENDING, *DRY)
    usual, top = statistics.quantiles(rates, left_s, 0.6, 0.9)
    error = STEADY + 1 / flow.intervals.packets.clip(FEWEST_STEADY)
    is_steady = np.abs(rates / usual - 1) <= error if usual > 0 else np.zeros(len(rates), bool)
    holds = (
        is_steady.sum() >= FEWEST_STEADY
        and left_s[is_steady].sum() >= LASTS * flow.own_s.sum()
        and top <= (1 + PASSES) * usual
    )
    # A congestion window may also stand still, but not at one size before and after a loss.
    if holds and len(side.path.episodes) and not side.is_below_any_window.all(where=is_steady):
        holds &= np.ptp(side.path.latest_reduction[is_steady]) > 0
    is_clocked = side.left(Wait.ACK).sum() > left_s.sum() / 2
    return np.asarray(is_steady & (holds and not is_clocked))


def claim(side: Side) -> Floats | None:
    is_dry = side.left(*DRY) > side.flow.own_s / 2
    # A short segment may also be the last that a small congestion window allowed.
    taken_s = side.take_with_bursts([Wait.PAUSE, Wait.NAGLE]) + side.take_with_bursts(
        [Wait.REFILL], ~side.flow.is_opening
    )
    if len(taken_s) >= FEWEST_STEADY:
        taken_s = (
            taken_s + side.take(SENDING, _is_paced(side)) + side.take([Wait.ACK, Wait.PACE], is_dry)
        )
    return side.cap(CAUSE.name, CAUSE.limited_by, taken_s)


def explain(side: Side, taken_s: Floats) -> Explanation:
    flow, rate = side.flow, units.rate(side.rate_in(taken_s))
    dry_s = min(float(taken_s.sum()), float(flow.time_in(*DRY).sum()))
    if dry_s < taken_s.sum() / 2:
        said = (
            f"The {side.role} spaced its packets at a steady {rate}, although no queue built up and"
            f" TCP's windows had room.{wording.room(side, taken_s)}"
        )
        if np.isfinite(side.path.delay.standing_s).any() or side.path.link.rate_bps:
            return Explanation(said, side.frames_of(taken_s), "inferred")
        doubt = (
            "A link or shaper of that rate looks the same from this capture point."
            f" {wording.AT_THE_SENDER}"
        )
        return Explanation(said, side.frames_of(taken_s), "uncertain", doubt)
    count = flow.count_of(*DRY)
    waits = wording.waits(count, dry_s, flow.longest_s(*DRY))
    said = f"The {side.role} had nothing to send {waits}."
    if count > 2:
        said += f" Its program wrote at {rate}.{wording.room(side, taken_s)}"
    if count <= 2 or flow.is_at_sender or (flow.rtt_min_s and side.has_handshake):
        return Explanation(said, side.flow.frames(DRY), "measured")
    doubt = (
        "A small send buffer may instead have made it wait for ACKs. To check, capture at the"
        " sender, or capture the handshake too."
    )
    return Explanation(said, side.flow.frames(DRY), "uncertain", doubt)


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = (
        f"Look on the {side.role} for a rate limit, such as nginx's limit_rate, SO_MAX_PACING_RATE"
        " or fq's maxrate, or for a slow source of the data. For a live stream, this is normal."
    )
    return [
        Remedy(
            "write_faster",
            f"have the {side.role} send faster",
            how,
            savings.lifted(side, CAUSE.name, taken_s),
        )
    ]


CAUSE = Cause("sender_rate", "application", (*DRY, *SENDING), claim, explain, remedies)
