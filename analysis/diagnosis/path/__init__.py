"""What a flow's packets show of its path. The causes share these findings.

Each is worked out when it is first asked for, since a short flow needs few of them.
"""

import math
from functools import cached_property

import numpy as np

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.evidence import SENDING, Floats, Flow, Ints, Mask
from flowfit.analysis.diagnosis.path import bucket, delay, link, spacing
from flowfit.analysis.diagnosis.path.neighbours import Neighbours


class Path:
    def __init__(self, flow: Flow, neighbours: Neighbours) -> None:
        self.flow, self.neighbours = flow, neighbours

    @cached_property
    def rtt_s(self) -> float:
        """The least RTT, or that of its retransmissions. 0 if neither is known."""
        repairs_s = self.flow.drops.repair_s
        by_repairs = self.flow.vantage != "sender" and len(repairs_s)
        return self.flow.rtt_min_s or (
            max(0, float(np.quantile(repairs_s, 0.1))) if by_repairs else 0
        )

    @cached_property
    def spacing(self) -> spacing.Spacing:
        return spacing.of(self.flow)

    @cached_property
    def delay(self) -> delay.Delay:
        return delay.of(self.flow)

    @cached_property
    def bucket(self) -> bucket.Bucket | None:
        return bucket.of(self.flow, self.rtt_s)

    @cached_property
    def link(self) -> link.Link:
        return link.of(self.flow, self.spacing, self.delay, self.rtt_s, self.neighbours)

    @cached_property
    def latest_reduction(self) -> Ints:
        """For each interval, the last reduction before its end, or -1."""
        return self.flow.reductions.time_ns.searchsorted(self.flow.intervals.end_time_ns) - 1

    def after(self, is_chosen: Mask) -> Mask:
        """The intervals whose window was last reduced by one of the chosen reductions."""
        return np.append(is_chosen, False)[self.latest_reduction]

    def before_each(self, times_ns: Ints, holds: Mask) -> Mask:
        """For each time, whether something holds in its interval or in the one before."""
        at = self.flow.intervals.end_time_ns.searchsorted(times_ns).clip(None, len(holds) - 1)
        return np.asarray(holds[at] | holds[(at - 1).clip(0)])

    @cached_property
    def episodes(self) -> Ints:
        """The segments that were lost in each window that had a loss."""
        reductions = self.flow.reductions
        return reductions.lost[~reductions.is_spurious & (reductions.lost > 0)]

    @cached_property
    def drops_met_a_queue(self) -> bool | None:
        """Whether the losses came when the queue was at its longest. None if that does not show."""
        waits_s = self.at_episodes(self.delay.at_drops_s)
        if not np.isfinite(waits_s).any():
            return None
        usual_s = statistics.median(waits_s)
        least_s = max(link.LEAST_QUEUE * self.rtt_s, 2 * self.delay.resolution_s)
        (longest_s,) = statistics.quantiles(self.delay.forward_s, self.flow.busy_s, 0.9)
        if math.isnan(longest_s):
            # A retransmission may also wait a quarter of the RTT for reordering (RFC 8985).
            return usual_s >= link.LEAST_HIDDEN_QUEUE * self.rtt_s
        (soonest_s,) = statistics.quantiles(waits_s, np.ones(len(waits_s)), 0.25)
        return usual_s >= least_s and soonest_s >= 0.75 * longest_s

    def at_episodes(self, at_drops: Floats) -> Floats:
        """Of the first drop in each round trip, so that one large episode does not outweigh all."""
        gaps_s = np.diff(self.flow.drops.time_ns, prepend=0) / 1e9
        return at_drops[gaps_s > self.rtt_s / 2]

    @cached_property
    def sending_bps(self) -> float:
        """The flow's mean rate while it had data to send."""
        return statistics.share(8 * self.flow.intervals.sent_bytes.sum(), self.flow.busy_s.sum())

    @cached_property
    def is_steady(self) -> bool:
        """Whether its rate hardly changed from one interval to the next."""
        flow = self.flow
        rates = statistics.ratio(flow.intervals.sent_bytes, flow.busy_s)
        low, usual, high = statistics.quantiles(rates, flow.time_in(*SENDING), 0.2, 0.5, 0.8)
        return len(rates) >= 8 and high - low <= 0.1 * usual
