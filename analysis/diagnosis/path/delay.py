"""How long a flow's packets and ACKs waited in queues."""

import math
from typing import NamedTuple

import numpy as np

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.tables import Floats, Mask

#: The ticks of hosts' timestamp clocks: RFC 7323's range as stacks use it, and Linux's microsecond.
TICKS_S = np.array([1e-6, 1e-3, 4e-3, 1e-2, 1e-1])
#: A clock tells the two directions apart if its tick and drift are under this share of the RTT.
FINE = 0.25
#: Two crystals differ by up to this.
DRIFT = 1e-4
#: A queue swells from this share of the RTT on, which HyStart takes for a sign of congestion. It
#: stands from the second. Both are of its shortest within an interval.
SWELLS, STANDS = 1 / 8, 1 / 4
#: Packets that leave together wait for each other. A queue holds more than this many.
FEWEST_QUEUED = 2.5
#: Batches on Wi-Fi and cable links make delays of up to about this much by themselves, and of at
#: least the second.
BATCH_S, LEAST_BATCH_S = 0.008, 0.001


class Delay(NamedTuple):
    """Each is beyond the least that the flow saw. NaN where the capture does not show it."""

    #: For each interval, the mean wait of the data. Unless the return is known, with its ACKs'.
    forward_s: Floats
    return_s: Floats
    #: The least wait of both together in each interval: a queue that did not drain.
    standing_s: Floats
    #: For each drop, the wait of the data beside it.
    at_drops_s: Floats
    #: Shorter waits may be those of a batch, or of packets that left together.
    noise_s: float
    #: The intervals in which the data met a queue, and one that did not drain.
    swells: Mask
    stands: Mask

    @property
    def is_visible(self) -> bool:
        return bool(np.isfinite(self.standing_s).mean() > 0.5)


def of(flow: Flow, rtt_s: float, fastest_bps: float) -> Delay:
    """`fastest_bps` is the most that the link is known to carry."""
    forward_s, return_s, standing_s, at_drops_s = (_at_sender if flow.is_at_sender else _elsewhere)(
        flow, rtt_s
    )
    # A batch delays each packet differently, while a queue delays neighbours alike.
    scatter_s = statistics.median(
        forward_s + statistics.or_zero(return_s) - standing_s, flow.flowing_s
    )
    noise_s = min(BATCH_S, 2.5 * scatter_s) if scatter_s > LEAST_BATCH_S else 0
    is_forward = ~(return_s > 2 * forward_s + noise_s)
    mixed_s = sum(leg.mixed_s for leg in flow.legs.data)
    least_s = max(
        noise_s, mixed_s, statistics.share(FEWEST_QUEUED * 8 * flow.segment_bytes, fastest_bps)
    )
    swells, stands = (
        is_forward & (standing_s >= max(share * (rtt_s or math.inf), least_s))
        for share in (SWELLS, STANDS)
    )
    return Delay(forward_s, return_s, standing_s, at_drops_s, least_s, swells, stands)


def _at_sender(flow: Flow, rtt_s: float) -> tuple[Floats, Floats, Floats, Floats]:
    intervals = flow.intervals
    both_s, standing_s, at_drops_s = _downstream(flow)
    acks_s = _on_legs(flow)
    if acks_s is None:
        acks_s, _ = _transit(intervals.ack_clock_s, intervals.ack_clock_ticks, rtt_s)
    return_s = np.minimum(acks_s - statistics.least(acks_s), both_s)
    return both_s - statistics.or_zero(return_s), return_s, standing_s, at_drops_s


def _on_legs(flow: Flow) -> Floats | None:
    """The ACKs' wait in each interval, if they were captured all the way from the receiver."""
    legs = flow.legs
    if not (legs.to_receiver and legs.acks and all(len(leg.times_ns) > 1 for leg in legs.acks)):
        return None
    return np.asarray(np.sum([leg.waits_at(flow.intervals) for leg in legs.acks], axis=0))


def _elsewhere(flow: Flow, rtt_s: float) -> tuple[Floats, Floats, Floats, Floats]:
    intervals, drops = flow.intervals, flow.drops
    least_s = statistics.least(intervals.upstream_min_s)
    both_s, standing_s = intervals.upstream_s - least_s, intervals.upstream_min_s - least_s
    data_s, tick_s = _transit(intervals.data_clock_s, intervals.data_clock_ticks, rtt_s)
    if math.isfinite(tick_s):
        forward_s = data_s - statistics.least(data_s)
        return_s = (both_s - forward_s).clip(0)
        # A queue in the sender's own host holds the echoes back too, which then seem to be pauses.
        by_clock_s = forward_s - BATCH_S - STANDS * rtt_s
        standing_s = np.where(by_clock_s > 0, np.fmax(standing_s, by_clock_s), standing_s)
        at_drops_s = drops.data_clock_s - tick_s * drops.data_clock_ticks - statistics.least(data_s)
    elif np.isfinite(both_s).any():
        forward_s, return_s, at_drops_s = both_s, data_s, drops.upstream_s - least_s
    else:
        # A retransmission follows the report of its loss by the way to the sender and back.
        forward_s, return_s = both_s, data_s
        way_s = (rtt_s or math.nan) - statistics.or_zero(
            statistics.least(intervals.downstream_min_s)
        )
        at_drops_s = drops.repair_s - way_s
    # At the receiver, what follows is only its delay of the ACKs.
    if not flow.is_at_receiver:
        forward_s, standing_s, at_drops_s = (
            np.where(np.isnan(before), after, before + statistics.or_zero(after))
            for before, after in zip(
                (forward_s, standing_s, at_drops_s), _downstream(flow), strict=True
            )
        )
    return forward_s, return_s, standing_s, at_drops_s


def _downstream(flow: Flow) -> tuple[Floats, Floats, Floats]:
    """Beyond the capture point and back: the mean, the least, and that at each drop."""
    intervals = flow.intervals
    least_s = statistics.least(intervals.downstream_min_s)
    return (
        intervals.downstream_s - least_s,
        intervals.downstream_min_s - least_s,
        flow.drops.downstream_s - least_s,
    )


def _transit(times_s: Floats, ticks: Floats, rtt_s: float) -> tuple[Floats, float]:
    """The delay from a host to the capture point, but for a constant, and the host's tick."""
    elapsed = statistics.most(ticks) - statistics.least(ticks)
    span_s = statistics.most(times_s) - statistics.least(times_s)
    tick_s = math.nan
    if elapsed > 0 and span_s > 0:
        misses = np.abs(np.log(TICKS_S * elapsed / span_s))
        # A queue that grows makes a tick seem longer, but not by half.
        if misses.min() < math.log(1.5):
            tick_s = float(TICKS_S[misses.argmin()])
    delays_s = times_s - tick_s * ticks
    spread_s = statistics.most(delays_s) - statistics.least(delays_s)
    if tick_s + DRIFT * span_s <= FINE * max(rtt_s, spread_s):
        return delays_s, tick_s
    return delays_s * math.nan, math.nan
