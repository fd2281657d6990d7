"""How long a flow's packets and ACKs waited in queues."""

import math
from typing import NamedTuple

import numpy as np

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.evidence import Floats, Flow

#: The ticks of hosts' timestamp clocks: RFC 7323's range as stacks use it, and Linux's microsecond.
TICKS_S = np.array([1e-6, 1e-3, 4e-3, 1e-2, 1e-1])
#: A clock with a longer tick cannot time a queue.
LONGEST_TICK_S = 0.01
#: Two crystals differ by up to this.
DRIFT = 2e-4


class Delay(NamedTuple):
    """Each is beyond the least that the flow saw. NaN where the capture does not show it."""

    #: For each interval: the mean wait of the data, and that of its ACKs. At the sender and with no
    #: timestamps, `forward_s` has both.
    forward_s: Floats
    return_s: Floats
    #: The least wait of both together in each interval: a queue that did not drain.
    standing_s: Floats
    #: For each drop, the wait of the data beside it.
    at_drops_s: Floats
    #: Waits that are shorter than this cannot be told from a clock's tick and drift.
    resolution_s: float


def of(flow: Flow) -> Delay:
    intervals, drops = flow.intervals, flow.drops
    before_s, tick_s = _transit(intervals.data_clock_s, intervals.data_clock_ticks)
    acks_s, ack_tick_s = _transit(intervals.ack_clock_s, intervals.ack_clock_ticks)
    least_down_s = statistics.least(intervals.downstream_min_s)
    least_up_s = statistics.least(intervals.upstream_min_s)
    # Beyond the capture point, a delay is the path's unless the receiver is right there.
    after_s = intervals.downstream_s - least_down_s
    standing_after_s = intervals.downstream_min_s - least_down_s
    drop_after_s = drops.downstream_s - least_down_s
    standing_before_s = intervals.upstream_min_s - least_up_s
    base_s, acks_s = statistics.least(before_s), acks_s - statistics.least(acks_s)
    drift_s = DRIFT * (intervals.end_time_ns[-1] - intervals.start_time_ns[0]) / 1e9
    if flow.vantage == "sender":
        forward_s = (after_s - np.nan_to_num(acks_s)).clip(0)
        resolution_s = ack_tick_s + drift_s if math.isfinite(ack_tick_s) else 0
        return Delay(forward_s, acks_s, standing_after_s, drop_after_s, resolution_s)
    forward_s = before_s - base_s
    at_drops_s = drops.data_clock_s - tick_s * drops.data_clock_ticks - base_s
    return_s = (intervals.upstream_s - least_up_s - forward_s).clip(0)
    if not math.isfinite(tick_s):
        # A retransmission follows the report of its loss by the RTT, queues included.
        at_drops_s = drops.repair_s - (flow.rtt_min_s or math.nan) + np.nan_to_num(least_down_s)
    if flow.vantage != "receiver":
        forward_s, standing_before_s, at_drops_s = (
            np.where(np.isnan(before), after, before + np.nan_to_num(after))
            for before, after in (
                (forward_s, after_s),
                (standing_before_s, standing_after_s),
                (at_drops_s, drop_after_s),
            )
        )
    resolution_s = tick_s + drift_s if math.isfinite(tick_s) else 0
    return Delay(forward_s, return_s, standing_before_s, at_drops_s, resolution_s)


def _transit(times_s: Floats, ticks: Floats) -> tuple[Floats, float]:
    """The delay from a host to the capture point, but for a constant, and the host's tick."""
    elapsed = statistics.most(ticks) - statistics.least(ticks)
    span_s = statistics.most(times_s) - statistics.least(times_s)
    tick_s = math.nan
    if elapsed > 0 and span_s > 0:
        misses = np.abs(np.log(TICKS_S * elapsed / span_s))
        # A queue that grows makes a tick seem longer, but not by half.
        if misses.min() < math.log(1.5) and TICKS_S[misses.argmin()] <= LONGEST_TICK_S:
            tick_s = float(TICKS_S[misses.argmin()])
    return times_s - tick_s * ticks, tick_s
