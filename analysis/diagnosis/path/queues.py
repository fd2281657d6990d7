"""The queues that large transfers keep on their clients' links, which those clients' other
connections wait in too."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.path import Path
from flowfit.analysis.diagnosis.tables import Floats, Ints

#: A shorter queue is not worth naming, and a server's own delay may be as long.
NOTICEABLE_S = 0.01


class Queue(NamedTuple):
    #: For each of a flow's intervals.
    delay_s: Floats
    #: The least RTT to the same server without it, if a transfer shows that. Otherwise 0.
    rtt_s: float


class _Kept(NamedTuple):
    connection_id: int
    hosts: frozenset[str]
    rtt_s: float
    times_ns: Ints
    delay_s: Floats


class Queues:
    def __init__(self) -> None:
        self._by_client: dict[Hashable, list[_Kept]] = defaultdict(list)

    def add(self, path: Path, connection_id: int, client_ip: str) -> None:
        flow, intervals = path.flow, path.flow.intervals
        delay_s = np.where(
            path.delay.stands & path.link.is_full, np.nan_to_num(path.delay.forward_s), 0
        )
        if delay_s.max() >= NOTICEABLE_S:
            middles_ns = (
                intervals.start_time_ns + (intervals.end_time_ns - intervals.start_time_ns) // 2
            )
            kept = _Kept(
                connection_id,
                frozenset((flow.src_ip, flow.dst_ip)),
                path.rtt_s,
                middles_ns,
                delay_s,
            )
            self._by_client[flow.capture, client_ip].append(kept)

    def met_by(self, flow: Flow, connection_id: int, client_ip: str) -> Queue | None:
        starts_ns, ends_ns = flow.intervals.start_time_ns, flow.intervals.end_time_ns
        for kept in self._by_client.get((flow.capture, client_ip), ()):
            if (
                kept.connection_id != connection_id
                and starts_ns[0] < kept.times_ns[-1]
                and kept.times_ns[0] < ends_ns[-1]
            ):
                # At a quarter, a half and three quarters of each interval.
                times_ns = (
                    starts_ns - kept.times_ns[0] + np.outer([0.25, 0.5, 0.75], ends_ns - starts_ns)
                )
                delays_s = np.interp(times_ns, kept.times_ns - kept.times_ns[0], kept.delay_s, 0, 0)
                is_same_path = kept.hosts == {flow.src_ip, flow.dst_ip}
                return Queue(delays_s.mean(axis=0), kept.rtt_s * is_same_path)
        return None
