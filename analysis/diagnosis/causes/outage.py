"""Nothing passes for a while, or ever again."""

import numpy as np

from flowfit.analysis.diagnosis import savings, statistics
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.evidence import SENDING, STALLED, Floats, Mask
from flowfit.analysis.diagnosis.side import Side
from flowfit.base import units

#: A stall is an outage if the flow's other losses explain it with less than this chance.
UNLIKELY = 0.002
#: It outlasts Linux's least retransmission timeout, with the RTT on top.
LEAST_S = 0.2


def _outages(side: Side) -> Mask:
    """The stalls in which too many packets in a row had no answer."""
    flow, stalls = side.flow, side.flow.stalls
    intervals = flow.intervals
    is_calm = flow.time_in(*STALLED) == 0
    # The repairs that follow a stall are its own.
    is_calm[1:] &= is_calm[:-1].copy()
    has_repairs = intervals.retransmitted_bytes[is_calm] > 0
    resent = statistics.share(
        intervals.retransmitted_bytes[is_calm][has_repairs]
        .clip(None, 3 * flow.segment_bytes)
        .sum(),
        intervals.sent_bytes[is_calm].sum(),
    )
    loss = max(
        0.01,
        resent,
        len(stalls.duration_s) / max(1, intervals.packets.sum()) * (len(stalls.duration_s) > 3),
    )
    at = (intervals.end_time_ns.searchsorted(stalls.start_time_ns) - 1).clip(0)
    flight = stalls.outstanding_bytes if flow.vantage == "sender" else intervals.flight_bytes[at]
    # Each doubling of the timer is one more loss, seen here or not.
    timeouts = np.maximum(
        stalls.retransmissions - 1, np.log2(1 + stalls.duration_s / (LEAST_S + side.path.rtt_s)) - 1
    )
    unanswered = np.maximum(1, flight / flow.segment_bytes) + timeouts
    is_long = stalls.duration_s >= LEAST_S + side.path.rtt_s
    # A burst that overflows a queue is lost as a whole too, but the first timeout repairs it.
    is_total = (timeouts >= 0.3) | (unanswered >= 20)
    return np.asarray(
        is_long
        & is_total
        & (unanswered * np.log(min(loss, 0.9)) < np.log(UNLIKELY / len(stalls.duration_s)))
    )


def claim(side: Side) -> Floats | None:
    flow = side.flow
    if not len(flow.stalls.duration_s) or not (chosen := _outages(side)).any():
        return None
    starts_ns = flow.stalls.start_time_ns[chosen]
    ends_ns = starts_ns + (1e9 * flow.stalls.duration_s[chosen]).astype(np.int64)
    latest = starts_ns.searchsorted(flow.intervals.end_time_ns) - 1
    during = (latest >= 0) & (flow.intervals.start_time_ns < ends_ns[latest])
    taken_s = side.take(STALLED, during)
    # So is the time until the link is full again, unless another loss comes first.
    reductions = flow.reductions
    by_outage = reductions.is_timeout & side.path.before_each(reductions.time_ns, during)
    recovering = (side.path.after(by_outage) | during) & ~side.path.link.is_full
    return taken_s + side.take(SENDING, recovering)


def explain(side: Side, _: Floats) -> Explanation:
    stalls, chosen = side.flow.stalls, np.flatnonzero(_outages(side))
    longest = chosen[stalls.duration_s[chosen].argmax()]
    frames, time = (
        [int(stalls.from_frame[longest]), int(stalls.to_frame[longest])],
        units.duration(stalls.duration_s[longest]),
    )
    if len(chosen) > 1:
        said = f"Nothing got through {len(chosen)} times, for {units.duration(stalls.duration_s[chosen].sum())} in all and {time} at most"
    else:
        said = f"Nothing got through for {time}"
    if tries := int(stalls.retransmissions[chosen].sum()):
        said += f", and the {side.role} retransmitted on its timer {units.count(tries, 'time')}"
    if side.connection.stalled_s:
        said += ". The connection never recovered"
    if tries or side.flow.vantage == "sender":
        return Explanation(f"{said}.", frames, "measured")
    doubt = f"The {side.role} itself may have stopped in the middle of its data. A capture there would tell."
    return Explanation(f"{said}.", frames, "uncertain", doubt)


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = (
        "Look at those times for a Wi-Fi scan or handover, a route change, a link that flaps, or a "
        "firewall or NAT that forgot the connection."
    )
    stalled_s = min(float(taken_s.sum()), float(side.flow.stalls.duration_s[_outages(side)].sum()))
    after_s = float(taken_s.sum()) - stalled_s
    saving = savings.Saving(
        stalled_s + after_s / 2,
        max(0, stalled_s - after_s - 4 * side.path.rtt_s),
        stalled_s + after_s + 4 * side.path.rtt_s,
    )
    return [Remedy("remove_outages", "remove the outages", how, saving)]


CAUSE = Cause("outage", "loss", STALLED, claim, explain, remedies)
