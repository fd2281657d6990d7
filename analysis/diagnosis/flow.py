"""What the engine measured of one direction of a connection."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flowfit.analysis.diagnosis.legs import Legs
from flowfit.analysis.diagnosis.tables import (
    CAPPED,
    SENDING,
    STALLED,
    Drops,
    Floats,
    Intervals,
    Mask,
    Phases,
    Reductions,
    Spacings,
    Stalls,
    Tables,
    Wait,
    Waits,
    selector,
)

#: RFC 6928.
INITIAL_SEGMENTS, INITIAL_WINDOW_BYTES = 10, 14_600
#: With fewer intervals, their rates and flights show no pattern.
FEW_INTERVALS = 8
#: An ACK that follows its data within this time was sent right at the capture point.
NEARBY_S = 0.001


@dataclass(eq=False)
class Flow:
    """One direction of a connection that carried data. Most fields are columns of `flows`."""

    tables: Tables
    legs: Legs
    flow_id: int
    capture: str
    src_ip: str
    dst_ip: str
    unique_bytes: int
    vantage: str
    mss: int | None
    sack: bool | None
    timestamps: bool | None
    window_scale: int | None
    #: Of both directions. Above 0, it shows that the hosts agreed to scale.
    largest_scale: int | None
    receiver_window_max_bytes: int | None
    goodput_bps: float | None
    transfer_time_s: float | None
    rtt_min_s: float | None
    sent_segments: int
    lost_segments: int
    loss_rate: float | None
    retransmitted_segments: int
    spurious_retransmissions: int | None
    reordered_segments: int
    path_reorder_ratio: float | None
    ecn_echoes: int | None
    zero_window_s: float | None
    late_holes: int | None
    late_hole_mean_s: float | None
    congestion_control: str
    transfer_id: int
    is_first_view: bool
    interface: int | None
    multipath: str | None
    invalid_sack_acks: int

    @cached_property
    def intervals(self) -> Intervals:
        return self.tables.intervals.of(self.flow_id)

    @cached_property
    def waits(self) -> Waits:
        return self.tables.waits.of(self.flow_id)

    @cached_property
    def stalls(self) -> Stalls:
        return self.tables.stalls.of(self.flow_id)

    @cached_property
    def drops(self) -> Drops:
        return self.tables.drops.of(self.flow_id)

    @cached_property
    def reductions(self) -> Reductions:
        return self.tables.reductions.of(self.flow_id)

    @cached_property
    def spacings(self) -> Spacings:
        return self.tables.spacings.of(self.flow_id)

    @cached_property
    def phases(self) -> Phases:
        return self.tables.phases.of(self.flow_id)

    @property
    def segment_bytes(self) -> int:
        """The MSS, or Ethernet's where the flow does not show it."""
        return self.mss or 1460

    @cached_property
    def resolution_s(self) -> float:
        """The step of the capture's timestamps, as far as this flow shows it."""
        step_ns = np.gcd.reduce(self.intervals.end_time_ns, initial=10**6)
        return int(step_ns) / 1e9

    @cached_property
    def busy_s(self) -> Floats:
        """For each interval, the time in which the sender had data to send."""
        return self.time_in(*SENDING, *CAPPED, *STALLED, Wait.ZERO_WINDOW)

    @cached_property
    def flowing_s(self) -> Floats:
        """The same without its stalls."""
        return self.time_in(*SENDING, *CAPPED)

    @property
    def is_at_receiver(self) -> bool:
        """With no RTT, ACKs that follow the data within a millisecond show it."""
        is_near = (
            self.vantage == "unknown" and np.fmin.reduce(self.intervals.downstream_min_s) < NEARBY_S
        )
        return bool(self.vantage == "receiver" or is_near)

    @cached_property
    def shortest_s(self) -> float:
        """The least time over which a rate means something: the RTT, unless that is known only from
        a late loss, and the intervals are shorter."""
        lengths_s = np.sort(self.intervals.end_time_ns - self.intervals.start_time_ns) / 1e9
        return min(
            self.rtt_min_s or 0,
            lengths_s[len(lengths_s) // 2] if len(lengths_s) > FEW_INTERVALS else np.inf,
        )

    @cached_property
    def peak_bps(self) -> float:
        """The most that it kept up for an interval. It was both sent and delivered, since an ACK
        that ends a recovery covers more than that."""
        rows = self.intervals
        lengths_s = ((rows.end_time_ns - rows.start_time_ns) / 1e9).clip(
            max(self.shortest_s, NEARBY_S)
        )
        sizes = np.minimum(rows.delivered_bytes, rows.sent_bytes + rows.retransmitted_bytes)
        return float((8 * sizes / lengths_s).max())

    @cached_property
    def own_s(self) -> Floats:
        """With its stalls and pauses: all but the turns of direction and the time to think."""
        return self.busy_s + self.time_in(Wait.PAUSE, Wait.NAGLE)

    @cached_property
    def is_opening(self) -> Mask:
        """The intervals that were mostly in slow start, and the first ones of any flow."""
        intervals, phases = self.intervals, self.phases
        is_first = (
            intervals.sent_bytes.cumsum() - intervals.sent_bytes
            < INITIAL_SEGMENTS * self.segment_bytes
        )
        if len(is_first) > 1 and not len(self.reductions.frame):
            # A response that waits for ACKs before any loss has a window that is small again.
            is_first |= (intervals.turns > 0) & (self.time_in(Wait.ACK) > 0)
        if len(is_first) == 1 or not phases.is_slow_start.any():
            return np.asarray(is_first)
        middles_ns = (
            intervals.start_time_ns + (intervals.end_time_ns - intervals.start_time_ns) // 2
        )
        at = (phases.start_time_ns.searchsorted(middles_ns) - 1).clip(0)
        after = (phases.start_time_ns.searchsorted(intervals.end_time_ns) - 1).clip(0)
        return np.asarray(is_first | phases.is_slow_start[at] | phases.is_slow_start[after])

    @cached_property
    def turns(self) -> int:
        return int(self.intervals.turns.sum())

    @property
    def is_at_sender(self) -> bool:
        return self.vantage == "sender"

    def during_stalls(self, chosen: Mask | list[int]) -> Mask:
        """The intervals that overlap one of these stalls."""
        starts_ns = self.stalls.start_time_ns[chosen]
        ends_ns = starts_ns + (1e9 * self.stalls.duration_s[chosen]).astype(np.int64)
        latest = starts_ns.searchsorted(self.intervals.end_time_ns) - 1
        return np.asarray((latest >= 0) & (self.intervals.start_time_ns < ends_ns[latest]))

    def share_of(self, is_chosen: Mask) -> float:
        """That of the time in which its data flowed."""
        whole_s = self.flowing_s.sum()
        return float(self.flowing_s[is_chosen].sum() / whole_s) if whole_s else 0

    @property
    def has_acks(self) -> bool:
        return self.zero_window_s is not None

    def time_in(self, *waits: Wait) -> Floats:
        """For each interval."""
        return self.intervals.waits_s @ selector(*waits)

    @cached_property
    def _by_wait(self) -> dict[int, tuple[float, int, int, int]]:
        rows = self.waits
        columns = (rows.longest_s, rows.number, rows.from_frame, rows.to_frame)
        return dict(
            zip(
                rows.wait.tolist(),
                zip(*(each.tolist() for each in columns), strict=True),
                strict=True,
            )
        )

    def count_of(self, *waits: Wait) -> int:
        return sum(self._by_wait[wait][1] for wait in waits if wait in self._by_wait)

    def longest_s(self, *waits: Wait) -> float:
        return max((self._by_wait[wait][0] for wait in waits if wait in self._by_wait), default=0)

    def frames(self, waits: Iterable[Wait]) -> list[int]:
        """Those at the two ends of the longest of these waits."""
        longest = max((self._by_wait[wait] for wait in waits if wait in self._by_wait), default=())
        return sorted(set(longest[2:]))
