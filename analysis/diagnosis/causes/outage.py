"""Nothing passes for a while, or ever again."""

import numpy as np

from flowfit.analysis.diagnosis import savings
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import SENDING, STALLED, Floats, Mask
from flowfit.base import units

#: A stall is an outage if the flow's other losses explain it with less than this chance.
UNLIKELY = 0.002
#: It outlasts Linux's least retransmission timeout, with the RTT on top.
LEAST_S = 0.2
#: The chance of a loss is taken to lie between these. Stalls beyond the first few count as losses.
LOW_LOSS, HIGH_LOSS, FEW = 0.01, 0.6, 8
#: A stall within so many round trips of a reported loss is a part of its recovery.
RECOVERY_RTTS = 2
#: The timer has doubled, or more segments were lost than a burst has: 64 KiB is TSO's most.
BACKED_OFF, LONGEST_BURST = 0.3, 20


def _outages(side: Side) -> Mask:
    """The stalls in which more packets in a row had no answer than the other losses explain."""
    flow, stalls, rtt_s = side.flow, side.flow.stalls, side.path.rtt_s
    intervals, drops_ns = flow.intervals, flow.drops.time_ns
    at = (intervals.end_time_ns.searchsorted(stalls.start_time_ns) - 1).clip(0)
    flights = stalls.outstanding_bytes if flow.vantage == "sender" else intervals.flight_bytes[at]
    segments = np.maximum(1, flights / flow.segment_bytes)
    # Each doubling of the timer is one more loss, seen here or not.
    doublings = np.log2(1 + stalls.duration_s / (LEAST_S + rtt_s)) - 1
    timeouts = np.maximum(stalls.retransmissions - 1, doublings * (flow.vantage != "sender"))
    others = max(
        flow.lost_segments - (segments + timeouts).sum(), len(drops_ns), len(segments) - FEW
    )
    loss = np.full(
        len(segments), min(HIGH_LOSS, max(LOW_LOSS, others / max(1, flow.sent_segments)))
    )
    # In a recovery, one lost retransmission stalls the flow, and the path is losing much.
    latest_ns = np.append(-np.inf, drops_ns)[drops_ns.searchsorted(stalls.start_time_ns, "right")]
    round_s = np.fmax(
        rtt_s,
        (intervals.end_time_ns - intervals.start_time_ns)[at] / 1e9 - flow.time_in(*STALLED)[at],
    )
    is_recovering = (stalls.start_time_ns - latest_ns) / 1e9 <= RECOVERY_RTTS * round_s
    is_recovering |= (intervals.retransmitted_bytes[at] > 0) & (
        intervals.end_time_ns[at] <= stalls.start_time_ns
    )
    # Unless the flow is mostly calm, and the timer backs off.
    is_calm = len(segments) <= FEW and side.path.calm_share >= 0.5
    is_recovering &= ~(is_calm & (timeouts >= 1))
    loss[is_recovering], segments[is_recovering] = np.maximum(loss, HIGH_LOSS / 2)[is_recovering], 1
    # A burst that overflows a queue is lost as a whole too, but the first timeout repairs it.
    is_total = (doublings >= 0) & ((timeouts >= BACKED_OFF) | (segments >= LONGEST_BURST))
    return np.asarray(is_total & (loss ** (segments + timeouts) < UNLIKELY / len(segments)))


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
