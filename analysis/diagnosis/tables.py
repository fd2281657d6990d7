"""The engine's tables as typed arrays, one for each column. In those, an unknown number is NaN."""

from enum import IntEnum
from functools import cache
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


@cache
def selector(*waits: Wait) -> Floats:
    """A matrix of waits times this sums the chosen ones."""
    return np.isin(list(Wait), waits).astype(float)


class Intervals(NamedTuple):
    #: A row for each interval, and a column for each `Wait`.
    waits_s: Floats
    start_time_ns: Ints
    end_time_ns: Ints
    frame: Ints
    overlap_s: Floats
    turns: Ints
    packets: Ints
    sent_bytes: Ints
    retransmitted_bytes: Ints
    delivered_bytes: Ints
    flight_bytes: Ints
    window_min: Floats
    window_max: Floats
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


class Phases(NamedTuple):
    start_time_ns: Ints
    is_slow_start: Mask


Arrays = TypeVar("Arrays", Intervals, Waits, Stalls, Drops, Reductions, Spacings, Phases)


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
    phases: ByFlow[Phases]
