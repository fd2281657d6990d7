"""Nothing passes for a while, or ever again."""

import numpy as np

from flowfit.analysis.diagnosis import places, savings, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import SENDING, STALLED, Floats, Ints, Mask
from flowfit.analysis.fitting.profile import MIN_RTO_S
from flowfit.base import units

#: A stall is an outage if the flow's other losses explain it with less than this chance.
UNLIKELY = 0.002
#: The chance of a loss is taken to lie between these. Stalls beyond the first few count as losses.
LOW_LOSS, HIGH_LOSS, FEW = 0.01, 0.6, 8
#: A stall within so many round trips of a reported loss is a part of its recovery.
RECOVERY_RTTS = 2
#: The chance of a loss within one.
RECOVERY_LOSS = 0.3
#: Slow start takes about so many round trips to fill a link again.
RESTART_RTTS = 4
#: An outage would add more than the rest to a flow's losses.
NEARLY_ALL = 0.98
#: The timer has doubled, or more segments were lost than a sender's usual burst has.
BACKED_OFF, LONGEST_BURST = 0.3, 20


def _outages(side: Side) -> Mask:
    """The stalls in which more packets in a row had no answer than the other losses explain."""
    flow, stalls, count = side.flow, side.flow.stalls, len(side.flow.stalls.duration_s)
    # The interval before each.
    at = (flow.intervals.end_time_ns.searchsorted(stalls.start_time_ns) - 1).clip(0)
    flights = stalls.outstanding_bytes if flow.is_at_sender else flow.intervals.flight_bytes[at]
    segments = np.maximum(1, flights / flow.segment_bytes)
    # Away from the sender, each doubling of the timer is one more loss that is not seen.
    doublings = np.log2(1 + stalls.duration_s / (MIN_RTO_S + side.path.rtt_s)) - 1
    timeouts = np.maximum(stalls.retransmissions - 1, doublings * (not flow.is_at_sender))
    others = max(
        flow.lost_segments - (segments + timeouts).sum(), len(flow.drops.frame), count - FEW
    )
    loss = np.full(count, np.clip(others / max(1, flow.sent_segments), LOW_LOSS, HIGH_LOSS))
    # In a recovery, one lost retransmission stalls the flow, and the path is losing much. That does
    # not explain a timer that backs off in a flow that is otherwise calm.
    is_calm = count <= FEW and side.path.is_calm
    is_repair = _is_in_recovery(side, at) & ~(is_calm & (timeouts >= 1))
    loss[is_repair], segments[is_repair] = loss[is_repair].clip(RECOVERY_LOSS), 1
    # A burst that overflows a queue is lost as a whole too, but the first timeout repairs it.
    is_total = (doublings >= 0) & ((timeouts >= BACKED_OFF) | (segments >= LONGEST_BURST))
    return np.asarray(is_total & (loss ** (segments + timeouts) < UNLIKELY / count))


def _is_explained(side: Side) -> bool:
    """Whether captures on both sides of a queue or a policer show that it dropped all that was
    lost."""
    legs, whole = side.flow.legs, side.flow.loss_rate or 0
    explained = sum(leg.loss_rate * (1 - leg.stray_share) for leg in legs.data)
    acks_lost = any(leg.lost_in(side.flow.stalls).any() for leg in legs.acks if not leg.mixed_s)
    return explained >= NEARLY_ALL * whole > 0 and not acks_lost


def _is_in_recovery(side: Side, before: Ints) -> Mask:
    """The stalls that follow a loss. `before` has the interval before each."""
    flow, starts_ns = side.flow, side.flow.stalls.start_time_ns
    intervals, drops_ns = flow.intervals, flow.drops.time_ns
    latest_ns = np.append(-np.inf, drops_ns)[drops_ns.searchsorted(starts_ns, "right")]
    round_s = flow.flowing_s[before].clip(side.path.rtt_s)
    was_repairing = (intervals.retransmitted_bytes[before] > 0) & (
        intervals.end_time_ns[before] <= starts_ns
    )
    return np.asarray(was_repairing | ((starts_ns - latest_ns) / 1e9 <= RECOVERY_RTTS * round_s))


def claim(side: Side) -> Floats | None:
    flow = side.flow
    if (
        not len(flow.stalls.duration_s)
        or _is_explained(side)
        or not (chosen := _outages(side)).any()
    ):
        return None
    during = flow.during_stalls(chosen)
    taken_s = side.take(STALLED, during)
    # So is the time until the link is full again, unless another loss comes first.
    reductions = flow.reductions
    by_outage = reductions.is_timeout & side.path.before_each(reductions.time_ns, during)
    recovering = (side.path.after(by_outage) | during) & ~side.path.link.is_full
    return taken_s + side.take(SENDING, recovering)


def explain(side: Side, _: Floats) -> Explanation:
    stalls, chosen = side.flow.stalls, np.flatnonzero(_outages(side))
    longest = chosen[stalls.duration_s[chosen].argmax()]
    frames = [int(stalls.from_frame[longest]), int(stalls.to_frame[longest])]
    times = wording.waits(len(chosen), stalls.duration_s[chosen].sum(), stalls.duration_s[longest])
    said = f"All delivery stopped {times}"
    if tries := int(stalls.retransmissions[chosen].sum()):
        said += f", and the {side.role} retransmitted on a timer {units.count(tries, 'time')}"
    if side.connection.stalled_s:
        said += ". The connection never recovered"
    if tries or side.flow.is_at_sender:
        return Explanation(f"{said}.", frames, "measured")
    doubt = (
        f"The {side.role} itself may have stopped in the middle of its data. To check, capture at"
        f" the {side.role}."
    )
    return Explanation(f"{said}.", frames, "uncertain", doubt)


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = (
        "Check the logs at those times for a Wi-Fi scan or handover, a route change, a link that"
        " flaps, or a firewall or NAT that forgot the connection."
    )
    stalled_s = min(float(taken_s.sum()), float(side.flow.stalls.duration_s[_outages(side)].sum()))
    after_s = float(taken_s.sum()) - stalled_s
    saving = savings.Saving(
        stalled_s + after_s / 2,
        max(0, stalled_s - after_s - RESTART_RTTS * side.path.rtt_s),
        stalled_s + after_s + RESTART_RTTS * side.path.rtt_s,
    )
    return [Remedy("remove_outages", "remove the outages", how, saving)]


CAUSE = Cause("outage", "loss", STALLED, claim, explain, remedies, places.of_stalls)
