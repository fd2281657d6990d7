"""One direction of a connection as a cause sees it, with the time that no cause has taken yet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.path import Path
from flowfit.analysis.diagnosis.path.queues import Queue, Queues
from flowfit.analysis.diagnosis.tables import Floats, Ints, Mask, Wait, selector

#: A cause that holds for this share of the time would hold the flow back if the others did not.
LASTING = 0.1
#: Waits that take this share of the time of the bursts between them set the rate.
BURSTS = 1 / 8
TRACE = 1 / 8


class Connection(NamedTuple):
    """Columns of `connections`."""

    connection_id: int
    client_flow_id: int
    server_flow_id: int
    first_frame: int
    handshake_retries: int | None
    duration_s: float
    stalled_s: float
    exchanges: int
    outcome: str
    client_ip: str


class Ceiling(NamedTuple):
    rate_bps: float
    limit: str


@dataclass(eq=False)
class Side:
    connection: Connection
    flow: Flow
    path: Path
    #: The flow's row of the fits that come before the diagnosis.
    fits: Callable[[], Mapping[str, Any]]
    queues: Queues
    peer: "Side | None" = None
    #: The time before the connection's first interval, on the side that sent more.
    handshake_s: float = 0
    #: Whether a cause has been found for its losses, which would end with that cause.
    are_losses_explained: bool = False
    #: The rates that the causes found so far would hold the flow to, by their names.
    ceilings: dict[str, Ceiling] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._left_s = self.flow.intervals.waits_s.copy()
        intervals = self.flow.intervals
        #: For each interval, the share of its time that is the connection's.
        self.weights = 1 - intervals.overlap_s / self._left_s.sum(axis=1).clip(1e-12)
        #: The kinds of wait of which some may be left.
        self.waits = {
            wait for wait, time_s in enumerate(self._left_s.sum(axis=0).tolist()) if time_s
        }

    @property
    def is_client(self) -> bool:
        return self.flow.flow_id == self.connection.client_flow_id

    @property
    def has_handshake(self) -> bool:
        return self.connection.handshake_retries is not None

    @property
    def both(self) -> list["Side"]:
        return [self, self.peer] if self.peer else [self]

    @property
    def leads(self) -> bool:
        """Whether most of its time is the connection's, and not beside the other direction's."""
        intervals = self.flow.intervals
        return bool(intervals.overlap_s.sum() <= intervals.waits_s.sum() / 2)

    @property
    def role(self) -> str:
        return "client" if self.is_client else "server"

    @property
    def peer_role(self) -> str:
        return "server" if self.is_client else "client"

    @property
    def is_below_any_window(self) -> Mask:
        """The intervals with under a segment in each round trip. No window is that small."""
        round_s = self.path.rtt_s + statistics.or_zero(
            self.path.delay.forward_s + statistics.or_zero(self.path.delay.return_s)
        )
        sizes = self.flow.intervals.sent_bytes + self.flow.intervals.retransmitted_bytes
        return np.asarray(
            (sizes * round_s < self.flow.segment_bytes * self.flow.flowing_s) & (round_s > 0)
        )

    def others_queues(self) -> Iterator[Queue]:
        return self.queues.met_by(self.flow, self.connection.client_ip)

    def left(self, *waits: Wait) -> Floats:
        """For each interval, the time in these waits that no cause has taken."""
        return self._left_s @ selector(*waits)

    def take(self, waits: Sequence[Wait], where: Mask | Floats | None = None) -> Floats:
        """Claim these waits, in the chosen intervals or by a share of each."""
        chosen = selector(*waits)
        taken_s = self._left_s @ chosen
        if where is None:
            self.waits.difference_update(waits)
            self._left_s *= 1 - chosen
            return taken_s
        if np.count_nonzero(where):
            self._left_s *= 1 - where[:, None] * chosen
        return taken_s * where

    def take_with_bursts(self, waits: Sequence[Wait], where: Mask | None = None) -> Floats:
        """With the sending between them, in the intervals in which these waits set the rate."""
        taken_s = self.take(waits, where)
        if not taken_s.any():
            return taken_s
        sets_rate = taken_s > self.left(Wait.ACK, Wait.PACE, Wait.REPAIR) + BURSTS * self.left(
            Wait.STREAM
        )
        return taken_s + self.take([Wait.STREAM], sets_rate)

    def take_turns(self) -> Floats:
        """The round trips of both directions. Which of the two has them depends only on where the
        capture was taken."""
        taken_s = self.take([Wait.TURN])
        shares = (self.flow.intervals.turns + 1e-9) * self.weights
        if self.peer and shares.any():
            others_s = self.peer.take([Wait.TURN]) @ self.peer.weights
            taken_s = taken_s + others_s * shares / (shares @ self.weights)
        return taken_s

    def cap(self, cause: str, limit: str, taken_s: Floats) -> Floats:
        """Note the rate to which a cause held the flow, if it did for long. Returns `taken_s`."""
        if taken_s.sum() >= LASTING * self.connection.duration_s and len(taken_s) > 1:
            rates = statistics.ratio(8 * self.flow.intervals.sent_bytes, self.flow.own_s)
            (rate_bps,) = statistics.quantiles(rates, taken_s, 0.75)
            if rate_bps > 0:
                self.ceilings[cause] = Ceiling(rate_bps, limit)
        return taken_s

    def bytes_in(self, taken_s: Floats) -> float:
        """The new data that was sent in that time."""
        shares = statistics.or_zero(statistics.ratio(taken_s, self.flow.own_s)).clip(0, 1)
        return float(shares @ self.flow.intervals.sent_bytes)

    def rate_in(self, taken_s: Floats) -> float:
        return statistics.share(8 * self.bytes_in(taken_s), taken_s.sum())

    def flight_in(self, taken_s: Floats) -> int:
        """The usual data in flight."""
        return int(
            statistics.or_zero(
                statistics.median(self.flow.intervals.flight_bytes.astype(float), taken_s)
            )
        )

    def main_intervals(self, taken_s: Floats) -> Ints:
        """Those in which a cause has more than a trace of its time."""
        return np.flatnonzero(taken_s >= TRACE * taken_s.max())

    def frames_of(self, taken_s: Floats) -> list[int]:
        """The first frames of the first and the last of those."""
        at = self.main_intervals(taken_s)
        return sorted(set(self.flow.intervals.frame[at[[0, -1]]].tolist()))
