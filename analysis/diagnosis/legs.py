"""What the captures at other points show of a flow's path, and on which leg of it a cause lies."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from flowfit.analysis.diagnosis.statistics import Estimate
from flowfit.analysis.diagnosis.tables import Floats, Ints
from flowfit.analysis.joining.joined import LEG, Joined
from flowfit.analysis.measured import FLOW

#: The legs have a fault if they have this share of it, and it lies elsewhere if they have under the
#: second.
MOST, HARDLY_ANY = 0.5, 0.2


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
    loss_share: float | None
    delay_s: float | None
    rate: Estimate | None


class Leg(NamedTuple):
    """Most fields are columns of `legs`."""

    place: Place
    elements: Mapping[str, Element]
    #: When packets came out of it, on the flow's own clock, and by how much they had been held up.
    times_ns: Ints
    waits_s: Floats
    sent_segments: int
    lost_segments: int
    reordered_segments: int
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
    def link(self) -> Element | None:
        return self.elements.get("link") or self.elements.get("shaper")


class Legs(NamedTuple):
    #: Those of its data and those of its ACKs, each in the order in which they are passed.
    data: Sequence[Leg] = ()
    acks: Sequence[Leg] = ()
    #: Whether the first point is at the sender, and the last at the receiver.
    from_sender: bool = False
    to_receiver: bool = False

    @property
    def slowest(self) -> Leg | None:
        """The one with the slowest link that was measured."""
        rates = (
            (leg.link.rate, at) for at, leg in enumerate(self.data) if leg.link and leg.link.rate
        )
        return next((self.data[at] for _, at in sorted(rates)), None)

    def dropping(self, kinds: Sequence[str], loss_rate: float) -> tuple[Leg, Element] | None:
        """The element of one of these kinds that has most of a flow's losses."""
        for leg in self.data:
            for element in filter(None, map(leg.elements.get, kinds)):
                if (element.loss_share or 0) * leg.loss_rate >= MOST * loss_rate > 0:
                    return leg, element
        return None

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
    rate = pl.when(col("rate_bps").is_not_null()).then(pl.concat_list("^rate.*_bps$"))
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
        .agg("time_ns", waits_s=col("delay_mean_s") - col("delay_mean_s").min())
    )
    rows = joined.along(legs, flow_ids, is_back).join(
        steps, on=[FLOW, *LEG], how="left", maintain_order="left"
    )
    for row in rows.iter_rows(named=True):
        elements = {
            each["kind"]: Element(**each | {"rate": each["rate"] and Estimate(*each["rate"])})
            for each in row["elements"] or ()
        }
        course = np.array(row["time_ns"] or [], np.int64), np.array(row["waits_s"] or [], float)
        place = Place(*(row[end] for end in LEG))
        yield row[FLOW], Leg(place, elements, *course, *(row[name] for name in Leg._fields[4:]))
