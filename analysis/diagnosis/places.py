"""The ways in which the causes find their leg, where a flow was captured at several points."""

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.cause import Locate
from flowfit.analysis.diagnosis.legs import Leg, Place
from flowfit.analysis.diagnosis.side import Side

#: The mean delay of a stop-and-go mix or the interval of a timed one, times this, is its part of
#: a leg's 90th percentile.
_MIXED = {"stop_and_go": 2.3, "timed": 0.9}


def of_loss(side: Side) -> Place | None:
    return side.flow.legs.with_most(lambda leg: leg.loss_rate, side.flow.loss_rate or 0)


def of_dropping(*kinds: str) -> Locate:
    """The leg with such an element, or else that with the losses."""

    def locate(side: Side) -> Place | None:
        found = side.flow.legs.dropping(kinds, side.flow.loss_rate or 0)
        return found[0].place if found else of_loss(side)

    return locate


def _queue_s(leg: Leg) -> float:
    mixed_s = sum(_MIXED.get(kind, 0) * (each.delay_s or 0) for kind, each in leg.elements.items())
    return max(0, leg.wait_s - mixed_s)


def of_queue(side: Side, of_acks: bool = False) -> Place | None:
    """None if the flow's own capture shows no queue, since a leg's jitter would then count as
    one."""
    delay, legs = side.path.delay, side.flow.legs
    waits_s = delay.return_s if of_acks else delay.forward_s
    (wait_s,) = statistics.quantiles(waits_s, side.flow.busy_s, 0.9)
    mixed_s = sum(leg.wait_s - _queue_s(leg) for leg in (legs.acks if of_acks else legs.data))
    return legs.with_most(_queue_s, wait_s - mixed_s, of_acks) if wait_s > delay.noise_s else None


def of_link(side: Side) -> Place | None:
    slowest = side.flow.legs.slowest
    if slowest and slowest.link and slowest.link.rate == side.path.link.rate_bps:
        return slowest.place
    return of_queue(side)
