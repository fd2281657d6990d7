"""What the engine measured of one flow and one connection, with a type for each thing.

A flow's rows of a table are arrays, one for each column. In those, an unknown number is NaN.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowfit.analysis.measured import FLOW

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Wait(IntEnum):
    """What a sender waited for between two packets. The engine's `Wait` defines each."""

    TURN = 0
    THINK = 1
    UNACKED = 2
    PAUSE = 3
    MESSAGE = 4
    REFILL = 5
    NAGLE = 6
    WINDOW = 7
    ZERO_WINDOW = 8
    TIMER = 9
    SILENCE = 10
    REPAIR = 11
    ACK = 12
    PACE = 13
    STREAM = 14


WAIT_COLUMNS = [f"{wait.name.lower()}_s" for wait in Wait]
#: In these the sender had data and room for it, and only congestion control held it back.
SENDING = (Wait.REPAIR, Wait.ACK, Wait.PACE, Wait.STREAM)
#: In these something capped the data in flight.
CAPPED = (Wait.MESSAGE, Wait.REFILL, Wait.WINDOW)
STALLED = (Wait.TIMER, Wait.SILENCE)


class Intervals(NamedTuple):
    #: A row for each interval, and a column for each `Wait`.
    waits_s: Floats
    start_time_ns: Ints
    end_time_ns: Ints
    frame: Ints
    overlap_s: Floats
    turns: Ints
    packets: Ints
    short_packets: Ints
    sent_bytes: Ints
    retransmitted_bytes: Ints
    delivered_bytes: Ints
    flight_bytes: Ints
    window_min: Floats
    window_max: Floats
    window_updates: Ints
    downstream_min_s: Floats
    downstream_s: Floats
    upstream_min_s: Floats
    upstream_s: Floats
    data_clock_s: Floats
    data_clock_ticks: Floats
    ack_clock_s: Floats
    ack_clock_ticks: Floats


class Waits(NamedTuple):
    """For each kind of wait that occurred, their number and the longest."""

    wait: Ints
    number: Ints
    longest_s: Floats
    from_frame: Ints
    to_frame: Ints
    to_segment_bytes: Floats


class Stalls(NamedTuple):
    start_time_ns: Ints
    duration_s: Floats
    from_frame: Ints
    to_frame: Ints
    retransmissions: Ints
    outstanding_bytes: Ints
    first_bytes: Ints
    last_bytes: Ints
    has_shrunk: Mask


class Drops(NamedTuple):
    """The holes that were losses, each with the frame that repaired it."""

    time_ns: Ints
    delivered_bytes: Ints
    downstream_s: Floats
    upstream_s: Floats
    data_clock_s: Floats
    data_clock_ticks: Floats
    burst_bytes: Floats
    burst_rank: Floats
    frame: Ints
    repair_s: Floats
    burst_segments: Ints


class Reductions(NamedTuple):
    time_ns: Ints
    frame: Ints
    is_spurious: Mask
    is_timeout: Mask
    is_for_mark: Mask
    #: Until the next one.
    lost: Ints


class Spacings(NamedTuple):
    is_first: Mask
    is_long: Mask
    gaps: Ints
    spans: Ints
    bytes: Ints
    time_s: Floats


class Rounds(NamedTuple):
    start_time_ns: Ints
    end_time_ns: Ints
    is_slow_start: Mask


Arrays = TypeVar("Arrays", Intervals, Waits, Stalls, Drops, Reductions, Spacings, Rounds)


def _array(column: pl.Series, hint: object) -> NDArray[Any]:
    return column.to_numpy().astype(float, copy=False) if hint == Floats else column.to_numpy()


class ByFlow(Generic[Arrays]):
    """A table that is sorted by flow, from which one flow's rows are taken without a copy."""

    def __init__(self, kind: type[Arrays], table: pl.DataFrame) -> None:
        self._kind: type[Arrays] = kind
        self._ids = table[FLOW].to_numpy()
        self._columns = [_array(table[name], hint) for name, hint in kind.__annotations__.items()]

    def of(self, flow_id: int) -> Arrays:
        rows = slice(*self._ids.searchsorted((flow_id, flow_id + 1)))
        return self._kind._make([column[rows] for column in self._columns])


class Tables(NamedTuple):
    intervals: ByFlow[Intervals]
    waits: ByFlow[Waits]
    stalls: ByFlow[Stalls]
    drops: ByFlow[Drops]
    reductions: ByFlow[Reductions]
    spacings: ByFlow[Spacings]
    rounds: ByFlow[Rounds]


@dataclass(eq=False)
class Flow:
    """One direction of a connection that carried data. The fields are columns of `flows`."""

    tables: Tables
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
    receiver_window_max_bytes: int | None
    goodput_bps: float | None
    transfer_time_s: float | None
    rtt_min_s: float | None
    sent_segments: int
    lost_segments: int
    retransmitted_segments: int
    spurious_retransmissions: int | None
    reordered_segments: int
    ecn_echoes: int | None
    zero_window_s: float | None
    late_holes: int | None
    late_hole_mean_s: float | None
    congestion_control: str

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
    def rounds(self) -> Rounds:
        return self.tables.rounds.of(self.flow_id)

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
            self.vantage == "unknown" and np.fmin.reduce(self.intervals.downstream_min_s) < 1e-3
        )
        return bool(self.vantage == "receiver" or is_near)

    @cached_property
    def shortest_s(self) -> float:
        """The least time over which a rate means something: the RTT, unless that is known only from
        a late loss, and the intervals are shorter."""
        lengths_s = np.sort(self.intervals.end_time_ns - self.intervals.start_time_ns) / 1e9
        return min(
            self.rtt_min_s or 0, lengths_s[len(lengths_s) // 2] if len(lengths_s) > 8 else np.inf
        )

    @cached_property
    def peak_bps(self) -> float:
        """The most that it kept up for an interval. It was both sent and delivered, since an ACK
        that ends a recovery covers more than that."""
        rows = self.intervals
        lengths_s = ((rows.end_time_ns - rows.start_time_ns) / 1e9).clip(max(self.shortest_s, 1e-3))
        sizes = np.minimum(rows.delivered_bytes, rows.sent_bytes + rows.retransmitted_bytes)
        return float((8 * sizes / lengths_s).max())

    @cached_property
    def own_s(self) -> Floats:
        """With its stalls and pauses: all but the turns of direction and the time to think."""
        return self.busy_s + self.time_in(Wait.PAUSE, Wait.NAGLE)

    @cached_property
    def is_opening(self) -> Mask:
        """The intervals that were mostly in slow start, and the first ones of any flow."""
        intervals, rounds = self.intervals, self.rounds
        is_first = intervals.sent_bytes.cumsum() - intervals.sent_bytes < 10 * self.segment_bytes
        if len(is_first) > 1 and not len(self.reductions.frame):
            # A response that waits for ACKs before any loss has a window that is small again.
            is_first |= (intervals.turns > 0) & (self.time_in(Wait.ACK) > 0)
        if len(is_first) == 1 or not rounds.is_slow_start.any():
            return is_first
        middles_ns = (
            intervals.start_time_ns + (intervals.end_time_ns - intervals.start_time_ns) // 2
        )
        at = (rounds.start_time_ns.searchsorted(middles_ns) - 1).clip(0)
        after = (rounds.start_time_ns.searchsorted(intervals.end_time_ns) - 1).clip(0)
        return np.asarray(is_first | rounds.is_slow_start[at] | rounds.is_slow_start[after])

    @property
    def has_acks(self) -> bool:
        return self.zero_window_s is not None

    def time_in(self, *waits: Wait) -> Floats:
        """For each interval."""
        return np.asarray(self.intervals.waits_s[:, waits].sum(axis=1))

    def count_of(self, *waits: Wait) -> int:
        return sum(
            n for w, n in zip(*(a.tolist() for a in self.waits[:2]), strict=True) if w in waits
        )
