"""The queues that large transfers keep, which the capture's other connections may wait in too."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.path import Path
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


class _Kept(NamedTuple):
    #: The same for both directions, and for all of a capture's views of the connection.
    transfer: int
    client_ip: str
    hosts: frozenset[str]
    rtt_s: float
    times_ns: Ints
    delay_s: Floats


class Queues:
    def __init__(self) -> None:
        self._by_client: dict[Hashable, list[_Kept]] = defaultdict(list)
        self._by_capture: dict[str, list[_Kept]] = defaultdict(list)

    def add(self, path: Path, client_ip: str) -> None:
        flow, intervals = path.flow, path.flow.intervals
        is_queued = path.delay.stands & path.link.is_full
        delay_s = np.where(is_queued, np.nan_to_num(path.delay.forward_s), 0)
        if delay_s.max() < NOTICEABLE_S:
            return
        starts_ns, hosts = intervals.start_time_ns, frozenset((flow.src_ip, flow.dst_ip))
        middles_ns = starts_ns + (intervals.end_time_ns - starts_ns) // 2
        kept = _Kept(flow.transfer_id // 2, client_ip, hosts, path.rtt_s, middles_ns, delay_s)
        self._by_client[flow.capture, client_ip].append(kept)
        longest = self._by_capture[flow.capture]
        longest.append(kept)
        longest.sort(key=lambda each: each.times_ns[0] - each.times_ns[-1])
        del longest[MOST_OF_OTHERS:]

    def met_by(self, flow: Flow, client_ip: str) -> Iterator[Queue]:
        """Those that stood during a flow: its own client's, and then those of others."""
        starts_ns, ends_ns = flow.intervals.start_time_ns, flow.intervals.end_time_ns
        others = (k for k in self._by_capture.get(flow.capture, ()) if k.client_ip != client_ip)
        for kept in (*self._by_client.get((flow.capture, client_ip), ()), *others):
            is_during = starts_ns[0] < kept.times_ns[-1] and kept.times_ns[0] < ends_ns[-1]
            if is_during and kept.transfer != flow.transfer_id // 2:
                # At a quarter, a half and three quarters of each interval.
                times_ns = (
                    starts_ns - kept.times_ns[0] + np.outer([0.25, 0.5, 0.75], ends_ns - starts_ns)
                )
                delays_s = np.interp(times_ns, kept.times_ns - kept.times_ns[0], kept.delay_s, 0, 0)
                rtt_s = kept.rtt_s * (kept.hosts == {flow.src_ip, flow.dst_ip})
                yield Queue(delays_s.mean(axis=0), rtt_s, kept.client_ip == client_ip)
