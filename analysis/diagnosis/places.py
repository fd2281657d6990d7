"""The ways in which the causes find their leg, where a flow was captured at several points."""

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.cause import Locate
from flowfit.analysis.diagnosis.legs import Leg, Place
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats


def of_loss(side: Side, _: Floats) -> Place | None:
    """With no loss of its own data, a sender may have waited for answers that were lost."""
    legs, whole = side.flow.legs, side.flow.loss_rate or 0
    return legs.with_most(lambda leg: leg.loss_rate, whole) or (
        None if whole else legs.with_most(lambda leg: len(leg.lost_ns), 0, of_acks=True)
    )


def of_stray_loss(side: Side, taken_s: Floats) -> Place | None:
    """Of the losses that no queue or policer explains, unless a queue has most."""
    legs = side.flow.legs
    if side.path.overflow_s:
        return of_loss(side, taken_s)
    explained = sum(leg.loss_rate * (1 - leg.stray_share) for leg in legs.data)
    rest = (side.flow.loss_rate or 0) - explained
    return legs.with_most(lambda leg: leg.loss_rate * leg.stray_share, rest) or of_loss(
        side, taken_s
    )


def of_dropping(*kinds: str) -> Locate:
    """The leg with such an element, or else that with the losses."""

    def locate(side: Side, taken_s: Floats) -> Place | None:
        found = side.flow.legs.dropping(kinds, side.flow.loss_rate or 0)
        return found[0].place if found else of_loss(side, taken_s)

    return locate


def of_stalls(side: Side, _: Floats) -> Place | None:
    """Where the retransmissions of its stalls were lost, or the ACKs for them."""
    legs, stalls = side.flow.legs, side.flow.stalls
    if not len(stalls.duration_s):
        return None

    def lost(leg: Leg) -> float:
        return float(leg.lost_in(stalls).sum())

    if lost(worst := max((*legs.data, *legs.acks), key=lost)):
        return worst.place
    return legs.with_most(lambda leg: leg.loss_rate * leg.stray_share, side.flow.loss_rate or 0)


def of_queue(side: Side, taken_s: Floats, of_acks: bool = False) -> Place | None:
    """None if the flow's own capture shows no queue, since a leg's jitter would then count as
    one."""
    delay, legs = side.path.delay, side.flow.legs

    def mean_s(waits_s: Floats) -> float:
        return statistics.share(statistics.or_zero(waits_s) @ taken_s, taken_s.sum())

    def queue_s(leg: Leg) -> float:
        return max(0, mean_s(leg.waits_at(side.flow.intervals)) - leg.mixed_s / 2)

    mixed_s = sum(leg.mixed_s / 2 for leg in (legs.acks if of_acks else legs.data))
    wait_s = mean_s(delay.return_s if of_acks else delay.forward_s) - mixed_s
    return legs.with_most(queue_s, wait_s, of_acks) if wait_s > 0 else None


def of_link(side: Side, taken_s: Floats) -> Place | None:
    if side.path.measured_link and (slowest := side.flow.legs.slowest):
        return slowest.place
    return of_queue(side, taken_s) if side.path.delay.swells.any() else of_loss(side, taken_s)
