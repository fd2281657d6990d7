"""What the captures at other points show of a flow's path, and on which leg of it a cause lies."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from flowfit.analysis.diagnosis.statistics import Estimate
from flowfit.analysis.diagnosis.tables import Floats, Intervals, Ints, Stalls
from flowfit.analysis.joined import LEG, Joined
from flowfit.analysis.measured import FLOW

#: The legs have a fault if they have this share of it, and it lies elsewhere if they have under the
#: second.
MOST, HARDLY_ANY = 0.5, 0.2
#: The kinds of element that drop what overflows a queue.
QUEUES = ("link", "shaper", "queue")
#: The 90th percentile of the delay that each of these adds, over its `delay_s`.
_MIXED = {"stop_and_go": 2.3, "timed": 0.9, "batching": 0.9}
#: Two rates that differ by less than this share are one gateway's.
_SAME_RATE = 0.1


class Place(NamedTuple):
    """A leg's two flows. With no first, it is what comes before the second, and the reverse."""

    upstream_flow_id: int | None
    downstream_flow_id: int | None


class Element(NamedTuple):
    """Columns of `leg_elements`."""

    kind: str
    flows: int
    samples: int
    burst_bytes: float | None
    buffer_segments: float | None
    loss_share: float | None
    episode_share: float | None
    delay_s: float | None
    #: Where only its range is known, the low end stands for it.
    rate: Estimate | None


class Leg(NamedTuple):
    """Most fields are columns of `legs`."""

    place: Place
    elements: Mapping[str, Element]
    #: When packets came out of it, on the flow's own clock, and by how much they had been held up.
    times_ns: Ints
    waits_s: Floats
    #: When it lost each packet of any kind, on that clock too.
    lost_ns: Ints
    sent_segments: int
    lost_segments: int
    reordered_segments: int
    sent_acks: int
    lost_acks: int | None
    lost_syns: int
    lowered_windows: int
    lowered_window_bytes: int | None
    rewritten: Sequence[str]
    #: The 90th percentile of its delay, beyond the least.
    wait_s: float

    @property
    def loss_rate(self) -> float:
        return self.lost_segments / max(1, self.sent_segments)

    @property
    def stray_share(self) -> float:
        """Of its losses, those that no queue or policer is known to have dropped."""
        return max(0, 1 - sum(each.loss_share or 0 for each in self.elements.values()))

    @property
    def link(self) -> Element | None:
        return self.elements.get("link") or self.elements.get("shaper")

    @property
    def mixed_s(self) -> float:
        """The part of `wait_s` that mixes and batches explain."""
        return sum(
            _MIXED.get(kind, 0) * (each.delay_s or 0) for kind, each in self.elements.items()
        )

    def waits_at(self, intervals: Intervals) -> Floats:
        """The mean wait of what came out of it in the middle of each interval."""
        if not len(self.times_ns):
            return np.full(len(intervals.frame), np.nan)
        first_ns = self.times_ns[0]
        middles_ns = np.mean(
            [intervals.start_time_ns - first_ns, intervals.end_time_ns - first_ns], axis=0
        )
        return np.asarray(np.interp(middles_ns, self.times_ns - first_ns, self.waits_s))

    def lost_in(self, stalls: Stalls) -> Ints:
        """For each stall, the packets that it lost from just after the start."""
        starts_ns, lengths_ns = stalls.start_time_ns, (1e9 * stalls.duration_s).astype(np.int64)
        ends = (starts_ns + lengths_ns // 10, starts_ns + lengths_ns)
        return np.asarray(np.diff(self.lost_ns.searchsorted(np.array(ends)), axis=0)[0])


class Legs(NamedTuple):
    #: Those of its data and those of its ACKs, each in the order in which they are passed.
    data: Sequence[Leg] = ()
    acks: Sequence[Leg] = ()
    #: Whether the first point is at the sender, and the last at the receiver.
    from_sender: bool = False
    to_receiver: bool = False

    @property
    def slowest(self) -> Leg | None:
        """The one with the slowest link that was measured, unless a leg with none delays far
        more."""
        rates = (
            (leg.link.rate, at) for at, leg in enumerate(self.data) if leg.link and leg.link.rate
        )
        found = next((self.data[at] for _, at in sorted(rates)), None)
        others_s = max((leg.wait_s for leg in self.data if not leg.link), default=0)
        return found if found and others_s <= 2 * found.wait_s else None

    @property
    def are_end_to_end(self) -> bool:
        return self.from_sender and self.to_receiver

    @property
    def gateway(self) -> Leg | None:
        """The leg on which the ACKs are paced to the slowest link's rate, so that they wait in
        place of the data."""
        link = self.slowest and self.slowest.link
        rate_bps = link.rate.value if link and link.rate else 0
        for leg in self.acks:
            pacer = leg.elements.get("ack_pacing")
            if (
                pacer
                and pacer.rate
                and math.isclose(pacer.rate.value, rate_bps, rel_tol=_SAME_RATE)
            ):
                return leg
        return None

    @property
    def only_mix(self) -> bool:
        """Whether they reach from end to end, reorder, and delay by no more than their mixes do."""
        mixed_s, wait_s = (
            sum(getattr(leg, name) for leg in self.data) for name in ("mixed_s", "wait_s")
        )
        has_mix = any("timed" in leg.elements or "stop_and_go" in leg.elements for leg in self.data)
        return self.are_end_to_end and has_mix and wait_s <= (1 + MOST) * mixed_s

    def dropping(self, kinds: Sequence[str], loss_rate: float) -> tuple[Leg, Element] | None:
        """The element of one of these kinds that has most of a flow's losses."""
        for leg in self.data:
            for element in filter(None, map(leg.elements.get, kinds)):
                has_most = (element.loss_share or 0) * leg.loss_rate >= MOST * loss_rate > 0
                # One slow start may lose more than all of the random loss that follows it.
                if has_most and (element.episode_share or 0) >= MOST:
                    return leg, element
        return None

    def overflowed(self, loss_rate: float) -> Element | None:
        """The link that has most of a flow's losses, if the captured packets alone had filled its
        queue."""
        found = self.dropping(("link", "shaper"), loss_rate)
        return found[1] if found and found[1].buffer_segments is not None else None

    def with_most(
        self, part: Callable[[Leg], float], whole: float, of_acks: bool = False
    ) -> Place | None:
        """Where most of a fault lies, of which the flow has the `whole`. None if that is
        unclear."""
        legs = self.acks if of_acks else self.data
        if not legs or not (whole := max(whole, (inside := sum(map(part, legs))))) > 0:
            return None
        if inside >= MOST * whole:
            return max(legs, key=part).place
        if inside > HARDLY_ANY * whole or self.from_sender == self.to_receiver:
            return None
        if self.from_sender != of_acks:
            return Place(legs[-1].place.downstream_flow_id, None)
        return Place(None, legs[0].place.upstream_flow_id)

    def rewriting(self, field: str) -> Leg | None:
        return next((leg for leg in (*self.acks, *self.data) if field in leg.rewritten), None)


def of_flows(joined: Joined, flows: pl.DataFrame) -> dict[int, Legs]:
    """For those of the flows that have any."""
    if joined.legs.is_empty():
        return {}
    rate = pl.when(col("rate_low_bps").is_not_null()).then(
        pl.concat_list(pl.coalesce("rate_bps", "rate_low_bps"), "rate_low_bps", "rate_high_bps")
    )
    elements = joined.leg_elements.group_by(LEG).agg(
        elements=pl.struct(*Element._fields[:-1], rate=rate)
    )
    legs = joined.legs.join(elements, on=LEG, how="left").with_columns(
        col("rewritten").str.split(",").fill_null([]),
        wait_s=(col("delay_p90_s") - col("delay_min_s")).fill_null(0),
    )
    ways: dict[int, tuple[list[Leg], list[Leg]]] = defaultdict(lambda: ([], []))
    for is_back in (False, True):
        for flow_id, leg in _along(joined, legs, flows[FLOW], is_back):
            ways[flow_id][is_back].append(leg)
    ends = joined.viewpoints.select(FLOW, "from_sender", "to_receiver").rows()
    return {each: Legs(*ways[each], *rest) for each, *rest in ends if each in ways}


def _along(
    joined: Joined, legs: pl.DataFrame, flow_ids: pl.Series, is_back: bool
) -> Iterator[tuple[int, Leg]]:
    steps = (
        joined.along(joined.leg_delays, flow_ids, is_back)
        .drop_nulls(["time_ns", "delay_mean_s"])
        .with_columns(col("time_ns") + (1e9 * col("delay_mean_s")).cast(pl.Int64))
        .sort("time_ns", maintain_order=True)
        .group_by(FLOW, *LEG)
        .agg("time_ns", waits_s=col("delay_mean_s") - col("delay_min_s").min())
    )
    losses = joined.along(joined.leg_losses, flow_ids, is_back).drop_nulls("time_ns")
    lost = losses.group_by(FLOW, *LEG).agg(lost_ns=col("time_ns").sort())
    steps = steps.join(lost, on=[FLOW, *LEG], how="full", coalesce=True)
    rows = joined.along(legs, flow_ids, is_back).join(
        steps, on=[FLOW, *LEG], how="left", maintain_order="left"
    )
    for row in rows.iter_rows(named=True):
        elements = {
            each["kind"]: Element(**each | {"rate": each["rate"] and Estimate(*each["rate"])})
            for each in row["elements"] or ()
        }
        times_ns, lost_ns = (np.array(row[name] or [], np.int64) for name in ("time_ns", "lost_ns"))
        course = times_ns, np.array(row["waits_s"] or [], float), lost_ns
        place = Place(*(row[end] for end in LEG))
        yield row[FLOW], Leg(place, elements, *course, *(row[name] for name in Leg._fields[5:]))
