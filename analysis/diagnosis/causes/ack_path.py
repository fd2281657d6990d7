"""The ACKs wait in a queue on their way back, and the sender waits for them."""

import math

from flowfit.analysis.diagnosis import places, savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.flow import FEW_INTERVALS
from flowfit.analysis.diagnosis.legs import Leg, Place
from flowfit.analysis.diagnosis.path import delay, link
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import CAPPED, SENDING, STALLED, Floats, Wait
from flowfit.base import units

#: The ACKs' wait counts from this share of the RTT, and beyond what batches add.
LEAST_WAIT, LEAST_WAIT_S = 0.2, 1.5 * delay.BATCH_S
#: No link holds a batch of ACKs for more than this share of the RTT, or than this time.
LONGEST_BATCH, LONGEST_BATCH_S = 1 / 3, 5 * delay.BATCH_S
#: With no timestamps: the RTT swells to this multiple of what it was at the losses.
SWELLS = 3
#: Its bursts come in trains of so many segments, with no other packets between them, and timeouts
#: take under this share of the time.
LONG_TRAIN, FEW_TIMEOUTS = 20, 0.2


def _waits_s(side: Side) -> tuple[float, float]:
    """The longer waits of the ACKs and of the data."""
    waits, busy_s = side.path.delay, side.flow.busy_s
    return (
        statistics.quantiles(waits.return_s, busy_s, 0.8)[0],
        statistics.quantiles(waits.forward_s, busy_s, 0.8)[0],
    )


def _is_timed(side: Side) -> bool:
    acks_s, data_s = _waits_s(side)
    return acks_s >= max(LEAST_WAIT * side.path.rtt_s, LEAST_WAIT_S, 2 * data_s)


def _congested(side: Side) -> Leg | None:
    """The leg on which ACKs waited for long, or waited and were lost. Its queue may never drain,
    and then most of the wait passes for a part of the RTT."""
    legs = side.flow.legs
    data_s = sum(leg.wait_s for leg in legs.data)
    least_s = max(LEAST_WAIT / 2 * side.path.rtt_s, LEAST_WAIT_S, 2 * data_s)
    for leg in legs.acks:
        # A link that thins each batch of ACKs drops most of them.
        overflows = 0 < 2 * (leg.lost_acks or 0) < leg.sent_acks
        longest_batch_s = 0 if overflows else min(LONGEST_BATCH * side.path.rtt_s, LONGEST_BATCH_S)
        if leg.wait_s - 2 * leg.mixed_s >= max(least_s, longest_batch_s):
            return leg
    return None


def _fits_untimed(side: Side) -> bool:
    """The link stands idle for long while data is in flight, and is full in between."""
    path, flow = side.path, side.flow
    if math.isfinite(_waits_s(side)[0]) or not len(flow.drops.frame):
        return False
    if flow.time_in(Wait.TIMER).sum() >= FEW_TIMEOUTS * flow.busy_s.sum():
        return False
    if flow.is_at_sender:
        (longest_s,) = statistics.quantiles(path.delay.standing_s, flow.busy_s, 0.9)
        return longest_s >= SWELLS * max(path.rtt_s, statistics.median(path.delay.at_drops_s))
    repair_s = statistics.median(flow.drops.repair_s)
    return (
        side.flow.longest_s(Wait.ACK, Wait.PACE, Wait.REPAIR, Wait.SILENCE) >= SWELLS * repair_s
        and path.spacing.train_segments >= LONG_TRAIN
    )


def claim(side: Side) -> Floats | None:
    flow = side.flow
    # A sender that pauses also answers ACKs late.
    pauses = side.left(Wait.PAUSE, Wait.THINK, Wait.REFILL).sum() > flow.own_s.sum() / 2
    is_long = len(flow.busy_s) >= FEW_INTERVALS / 2
    if pauses or not (_congested(side) or (is_long and (_is_timed(side) or _fits_untimed(side)))):
        return None
    # The sender may keep the link full all the same.
    is_full = flow.share_of(side.path.link.is_full) > link.FULL
    if flow.legs.gateway or (is_full and side.path.spacing.evenness > link.VERY_EVEN):
        return None
    side.are_losses_explained = True
    is_waiting = statistics.or_zero(side.path.delay.return_s) >= side.path.rtt_s
    taken_s = side.take((*SENDING, *STALLED)) + side.take(CAPPED, is_waiting)
    # A timer that ran out with no data lost was waiting for an ACK.
    return taken_s + side.take([Wait.UNACKED]) if _congested(side) else taken_s


def explain(side: Side, taken_s: Floats) -> Explanation:
    frames, room = side.flow.frames((*SENDING, *STALLED)), wording.room(side, taken_s)
    if leg := _congested(side):
        lost = f", and {leg.lost_acks:,} of them did not arrive" if leg.lost_acks else ""
        said = (
            f"The {side.peer_role}'s ACKs often waited {units.duration(leg.wait_s)} or more in a"
            f" queue on their way back{lost}."
        )
        return Explanation(said + room, frames, "measured")
    if _is_timed(side):
        acks, data = (units.duration(max(0, each)) for each in _waits_s(side))
        said = (
            f"The {side.peer_role}'s ACKs often waited {acks} or more in a queue on their way back,"
            f" while the data waited only {data}."
        )
        return Explanation(said + room, frames, "measured")
    said = (
        "The data came in long bursts, with gaps much longer than the RTT was when packets were"
        " lost. That suggests that the ACKs were held up."
    )
    doubt = (
        "Other traffic in the data's direction would look the same. To check, turn on TCP"
        " timestamps or capture at both ends."
    )
    return Explanation(said + room, frames, "uncertain", doubt)


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = (
        f"Stop or limit the {side.peer_role}'s uploads, or let ACKs bypass their queue: put `cake`"
        " or `fq_codel` on that uplink, shaped to just under its rate."
    )
    return [
        Remedy(
            "clear_ack_path",
            "clear the queue on the ACKs' path",
            how,
            savings.lifted(side, CAUSE.name, taken_s),
        )
    ]


def locate(side: Side, taken_s: Floats) -> Place | None:
    leg = _congested(side)
    return leg.place if leg else places.of_queue(side, taken_s, of_acks=True)


CAUSE = Cause("ack_path", "bottleneck", SENDING, claim, explain, remedies, locate)
