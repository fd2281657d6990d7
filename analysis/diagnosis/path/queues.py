"""The queues that large transfers keep, which the capture's other connections may wait in too."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.path import Path
from flowfit.analysis.diagnosis.path.neighbours import Neighbours
from flowfit.analysis.diagnosis.tables import Floats, Ints

#: A shorter queue is not worth naming, and a server's own delay may be as long.
NOTICEABLE_S = 0.01
#: Of the queues of other clients' transfers, so many are tried: those that stood for longest.
MOST_OF_OTHERS = 4


class Queue(NamedTuple):
    #: For each of a flow's intervals.
    delay_s: Floats
    #: The least RTT to the same server without it, if a transfer shows that. Otherwise 0.
    rtt_s: float
    #: Whether the transfer has the same client, and so crosses the same link.
    is_own_link: bool


class Transfer:
    """A large flow. Its path is worked out only if a connection may have waited for it."""

    def __init__(self, flow: Flow, client_ip: str, neighbours: Neighbours) -> None:
        self.flow, self.client_ip, self._neighbours = flow, client_ip, neighbours
        starts_ns = flow.intervals.start_time_ns
        #: The middles of its intervals.
        self.times_ns: Ints = starts_ns + (flow.intervals.end_time_ns - starts_ns) // 2

    @cached_property
    def queue(self) -> Queue | None:
        """The one that it kept, if that is noticeable."""
        path = Path(self.flow, self._neighbours)
        delay_s = np.where(path.delay.stands, statistics.or_zero(path.delay.forward_s), 0)
        if delay_s.max() >= NOTICEABLE_S:
            delay_s = np.where(path.link.is_full, delay_s, 0)
        return Queue(delay_s, path.rtt_s, True) if delay_s.max() >= NOTICEABLE_S else None

    def met_by(self, flow: Flow, client_ip: str) -> Queue | None:
        """Its queue as another connection's flow would have found it."""
        starts_ns, ends_ns = flow.intervals.start_time_ns, flow.intervals.end_time_ns
        own, own_ns = self.flow, self.times_ns
        is_during = starts_ns[0] < own_ns[-1] and own_ns[0] < ends_ns[-1]
        if not (is_during and own.transfer_id // 2 != flow.transfer_id // 2 and self.queue):
            return None
        # At a quarter, a half and three quarters of each interval.
        times_ns = starts_ns - own_ns[0] + np.outer([0.25, 0.5, 0.75], ends_ns - starts_ns)
        delays_s = np.interp(times_ns, own_ns - own_ns[0], self.queue.delay_s, 0, 0)
        rtt_s = self.queue.rtt_s * ({own.src_ip, own.dst_ip} == {flow.src_ip, flow.dst_ip})
        return Queue(delays_s.mean(axis=0), rtt_s, self.client_ip == client_ip)


class _Transfers:
    """Those of one client or of one capture."""

    def __init__(self, every: list[Transfer]) -> None:
        self._every, self.count = every, len(every)
        self._firsts_ns, self._lasts_ns = np.array([each.times_ns[[0, -1]] for each in every]).T
        self._may_queue = np.ones(len(every), bool)

    def queueing_during(self, flow: Flow) -> Iterator[Transfer]:
        start_ns, end_ns = flow.intervals.start_time_ns[0], flow.intervals.end_time_ns[-1]
        is_during = (start_ns < self._lasts_ns) & (self._firsts_ns < end_ns)
        for at in np.flatnonzero(is_during & self._may_queue):
            if (each := self._every[at]).flow.flow_id == flow.flow_id:
                continue
            if each.queue:
                yield each
            else:
                self._may_queue[at] = False

    @cached_property
    def longest_queueing(self) -> list[Transfer]:
        order = (self._firsts_ns - self._lasts_ns).argsort(kind="stable")
        return list(
            islice((self._every[at] for at in order if self._every[at].queue), MOST_OF_OTHERS)
        )


class Queues:
    def __init__(self, transfers: Iterable[Transfer]) -> None:
        listed: dict[tuple[str, str | None], list[Transfer]] = defaultdict(list)
        for each in transfers:
            for client_ip in (each.client_ip, None):
                listed[each.flow.capture, client_ip].append(each)
        self._by_client = {key: _Transfers(every) for key, every in listed.items()}

    def met_by(self, flow: Flow, client_ip: str) -> Iterator[Queue]:
        """Those that stood during a flow: its own client's, and then those of others."""
        met = (each.met_by(flow, client_ip) for each in self._tried(flow, client_ip))
        return filter(None, met)

    def _tried(self, flow: Flow, client_ip: str) -> Iterator[Transfer]:
        own, every = (self._by_client.get((flow.capture, key)) for key in (client_ip, None))
        if own:
            yield from own.queueing_during(flow)
        if every and not (own and own.count == every.count):
            yield from (each for each in every.longest_queueing if each.client_ip != client_ip)
