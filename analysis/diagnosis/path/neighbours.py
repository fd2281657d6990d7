"""The other flows of a capture that may share a link with a flow."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

import numpy as np

from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.tables import Floats

#: A flow with less cannot keep a link busy.
SMALLEST_BYTES = 50_000


class Group:
    """Flows that have a host in common, or that pass the capture point the same way."""

    def __init__(self) -> None:
        self.flows: list[Flow] = []

    @cached_property
    def digest(self) -> int:
        """The same for two groups of the same flows."""
        return hash(tuple(flow.flow_id for flow in self.flows))

    @cached_property
    def _totals(self) -> tuple[int, Floats, Floats, Floats]:
        """From a first time on: the seconds at which their rate changes, and by then the bits
        that they have delivered and the seconds that they have spent, summed."""
        starts, ends, sizes = (
            np.concatenate([getattr(flow.intervals, name) for flow in self.flows])
            for name in ("start_time_ns", "end_time_ns", "delivered_bytes")
        )
        first = int(starts.min())
        times_s = (np.concatenate([starts, np.maximum(ends, starts + 1000)]) - first) / 1e9
        rates = sizes / (times_s[len(starts) :] - times_s[: len(starts)])
        order = times_s.argsort(kind="stable")

        def summed(slopes: Floats) -> Floats:
            levels = np.concatenate([slopes, -slopes])[order].cumsum()
            return np.append(0, (levels[:-1] * np.diff(times_s[order])).cumsum())

        return first, times_s[order], 8 * summed(rates), summed(np.ones(len(rates)))

    def during(self, flow: Flow) -> tuple[Floats, Floats]:
        """In each of a flow's intervals, the group's rate and its mean number of flows."""
        first, times_s, bits, spent_s = self._totals
        starts_s, ends_s = ((times - first) / 1e9 for times in flow.intervals[1:3])
        lengths_s = (ends_s - starts_s).clip(1e-6)
        rates, counts = (
            (np.interp(ends_s, times_s, each) - np.interp(starts_s, times_s, each)) / lengths_s
            for each in (bits, spent_s)
        )
        return rates, counts


class Neighbours:
    def __init__(self, flows: Iterable[Flow]) -> None:
        """Each has at least `SMALLEST_BYTES`."""
        self._groups: dict[Hashable, Group] = defaultdict(Group)
        for flow in flows:
            for key in _keys(flow):
                self._groups[key].flows.append(flow)

    def groups_of(self, flow: Flow) -> Iterator[Group]:
        """The likeliest first, and only those that add a flow."""
        seen = hash((flow.flow_id,))
        for key in _keys(flow):
            if (group := self._groups.get(key)) and group.digest != seen:
                seen = group.digest
                yield group


def _keys(flow: Flow) -> list[Hashable]:
    """The flows on two sides of a NAT or of a leg do not add up."""
    point = (flow.capture, flow.interface if flow.legs.data else None, flow.is_first_view)
    return [
        (point, flow.src_ip, flow.dst_ip),
        (point, None, flow.dst_ip),
        (point, flow.src_ip, None),
        (point, flow.vantage),
    ]
