"""What a flow's packets show of its path. The causes share these findings.

Each is worked out when it is first asked for, since a short flow needs few of them.
"""

import math
from functools import cached_property

import numpy as np

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.legs import QUEUES, Element
from flowfit.analysis.diagnosis.path import bucket, delay, link, spacing
from flowfit.analysis.diagnosis.path.neighbours import Neighbours
from flowfit.analysis.diagnosis.tables import Floats, Ints, Mask

#: A queue that drops adds at least this share of the RTT. Where only retransmissions time it, they
#: may also have waited for reordering (RFC 8985), so it takes the second.
LEAST_QUEUE, HIDDEN_QUEUE = 1 / 16, 0.2
#: It drops when it is at least this share of its longest, which a queue under CoDel is too.
NEAR_THE_LONGEST = 0.75


class Path:
    def __init__(self, flow: Flow, neighbours: Neighbours) -> None:
        self.flow, self.neighbours = flow, neighbours

    @cached_property
    def rtt_s(self) -> float:
        """The least RTT, or 0 if it is unknown. Away from the sender and with no timestamps, that
        may be a handshake's that met a queue, and retransmissions may show a shorter one."""
        flow, least_s = self.flow, self.flow.rtt_min_s or math.inf
        if flow.is_at_receiver and not flow.timestamps and len(repairs_s := flow.drops.repair_s):
            by_repairs_s = statistics.interpolated(repairs_s, 0.25)
            if 0 < by_repairs_s < least_s / 2:
                return by_repairs_s
        return flow.rtt_min_s or 0

    @cached_property
    def spacing(self) -> spacing.Spacing:
        return spacing.of(self.flow)

    @cached_property
    def fastest_bps(self) -> float:
        """The most that the path has carried, in an interval or in trains that agree."""
        trains = self.spacing.trains if self.spacing.do_trains_agree else None
        return max(self.flow.peak_bps, trains.value if trains else 0)

    @cached_property
    def calm_share(self) -> float:
        """Of its intervals, those with no retransmission."""
        return float(np.mean(self.flow.intervals.retransmitted_bytes == 0))

    @property
    def is_calm(self) -> bool:
        return self.calm_share >= 1 / 2

    @cached_property
    def delay(self) -> delay.Delay:
        return delay.of(self.flow, self.rtt_s, self.fastest_bps)

    @cached_property
    def bucket(self) -> bucket.Bucket | None:
        return bucket.measured(self.flow) or bucket.of(self.flow, self.rtt_s)

    @cached_property
    def link(self) -> link.Link:
        return link.of(self.flow, self.spacing, self.delay, self.neighbours)

    @property
    def measured_link(self) -> Element | None:
        """What captures on both sides show of `link`, if it is the one that they measured."""
        found = self.flow.legs.slowest and self.flow.legs.slowest.link
        return found if found and found.rate == self.link.rate_bps else None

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

    @property
    def overflow_s(self) -> float | None:
        """The length of a queue that dropped most of what was lost, by captures on both sides of
        it."""
        found = self.flow.legs.dropping(QUEUES, self.flow.loss_rate or 0)
        return found[1].delay_s if found else None

    @cached_property
    def drops_met_a_queue(self) -> bool | None:
        """Whether the losses came when the queue was at its longest. None if that does not show."""
        if (self.overflow_s or 0) >= LEAST_QUEUE * self.rtt_s > 0:
            return True
        waits_s = self.at_episodes(self.delay.at_drops_s)
        if not np.isfinite(waits_s).any():
            return None
        sooner_s, usual_s = statistics.quantiles(waits_s, np.ones(len(waits_s)), 0.25, 0.5)
        if not self.delay.is_visible:
            return sooner_s >= HIDDEN_QUEUE * self.rtt_s
        waits = self.delay
        means_s = waits.forward_s + statistics.or_zero(waits.return_s) * (self.flow.is_at_sender)
        (longest_s,) = statistics.quantiles(means_s, self.flow.flowing_s, 0.9)
        is_long = usual_s >= max(LEAST_QUEUE * self.rtt_s, waits.noise_s)
        return is_long and sooner_s >= NEAR_THE_LONGEST * longest_s

    def at_episodes(self, at_drops: Floats) -> Floats:
        """Of the first drop in each round trip, so that one large episode does not outweigh all."""
        return at_drops[self._begins_episode]

    @cached_property
    def _begins_episode(self) -> Mask:
        return np.diff(self.flow.drops.time_ns, prepend=0) / 1e9 > self.rtt_s / 2
