"""How much sooner a connection would finish without the time that a cause took."""

import math
from typing import NamedTuple

import numpy as np

from flowfit.analysis.diagnosis.flow import INITIAL_SEGMENTS
from flowfit.analysis.diagnosis.side import Ceiling, Side
from flowfit.analysis.diagnosis.tables import Floats

#: A flow that has filled a link uses at least this share of it: Reno with no queue at all.
WORST_USE = 0.75
#: A link that is no further than this from the flow's rate cannot be told from the present one.
BEYOND = 1.15
#: Two causes that take turns at rates this close are two signs of one limit.
APART = 1.5
#: A long span may take in one batch more than its time allows.
BURST_ERROR = 0.2


class Saving(NamedTuple):
    """In seconds, with the range that the capture leaves open."""

    time_s: float
    low_s: float
    #: None if nothing that the capture shows would stop the flow.
    high_s: float | None
    #: `at_least` or `at_most`, where a limit that the capture cannot show decides.
    bound: str | None = None
    next_limit: str | None = None
    #: The time that the faster flow would spend opening its window, which `time_s` allows for.
    ramp_s: float = 0
    #: Whether it may lie before the flow's first data, where it does not count for its goodput.
    is_idle: bool = False

    def plus(self, other: "Saving") -> "Saving":
        larger = max(self, other, key=lambda saving: saving.time_s)
        high_s = None if self.high_s is None or other.high_s is None else self.high_s + other.high_s
        return larger._replace(
            time_s=self.time_s + other.time_s, low_s=self.low_s + other.low_s, high_s=high_s
        )


def removed(time_s: float, less_s: float = 0, more_s: float = 0) -> Saving:
    """The time is not spent at all, give or take what cannot be told from it."""
    return Saving(time_s, max(0, time_s - less_s), time_s + more_s, is_idle=True)


def lifted(side: Side, cause: str, taken_s: Floats) -> Saving:
    """The data goes at the rate of the next limit instead."""
    time_s, size, link = float(taken_s.sum()), side.bytes_in(taken_s), side.path.link
    others = [ceiling for name, ceiling in side.ceilings.items() if name != cause]
    now_bps = side.rate_in(taken_s)
    # A limit that the flow has passed is none.
    nearest = min((other for other in others if other.rate_bps > APART * now_bps), default=None)
    first_flight = side.flow.intervals.flight_bytes[side.main_intervals(taken_s)[0]]
    flight = max(float(first_flight), INITIAL_SEGMENTS * side.flow.segment_bytes)

    def ramp_s(rate_bps: float) -> float:
        return slow_start_s(min(size, rate_bps / 8 * side.path.rtt_s), flight, side.path.rtt_s)

    def saved(rate_bps: float, ramps: float = 1) -> float:
        spent_s = 8 * size / rate_bps + ramps * ramp_s(rate_bps) if rate_bps > 0 else time_s
        return max(0, time_s - spent_s)

    shown_bps = max(side.flow.peak_bps, (1 - BURST_ERROR) * side.path.spacing.burst_bps)
    if (
        link.rate_bps
        and link.rate_bps.value > BEYOND * now_bps
        and not (nearest and nearest.rate_bps < link.rate_bps.value)
    ):
        rate_bps, low_bps, high_bps = link.rate_bps
        # HyStart may end slow start early, or an overshoot may cost as much again.
        low_s = saved(WORST_USE * low_bps, ramps=2)
        return Saving(
            saved(rate_bps),
            low_s,
            saved(max(high_bps, side.path.spacing.first_bps or 0), ramps=0),
            None,
            "bottleneck",
            ramp_s(rate_bps),
        )
    if nearest and (link.rate_bps or nearest.rate_bps <= shown_bps):
        rate_bps, most_bps = (
            nearest.rate_bps,
            max(nearest.rate_bps, min(shown_bps, 2 * nearest.rate_bps)),
        )
        low_s = saved(math.sqrt(now_bps * rate_bps))
        return Saving(
            saved(rate_bps), low_s, saved(most_bps, ramps=0), None, nearest.limit, ramp_s(rate_bps)
        )
    least_s = saved(WORST_USE * shown_bps, ramps=2)
    return Saving(saved(shown_bps), least_s, None, "at_least", None, ramp_s(shown_bps))


def scaled(side: Side, cause: str, taken_s: Floats, factors: tuple[float, float, float]) -> Saving:
    """The rate in that time is multiplied by a factor, with its low and high end, until it meets
    another limit."""
    time_s, now_bps, link = float(taken_s.sum()), side.rate_in(taken_s), side.path.link
    ceilings = [c for name, c in side.ceilings.items() if name != cause and c.rate_bps > now_bps]
    if link.rate_bps and link.rate_bps.value > now_bps:
        ceilings.append(Ceiling(link.rate_bps.value, "bottleneck"))
    nearest = min(ceilings, default=Ceiling(math.inf, "unknown"))
    most = nearest.rate_bps / now_bps if now_bps else math.inf
    saved_s, low_s, high_s = (time_s * (1 - 1 / max(1, min(factor, most))) for factor in factors)
    if factors[0] >= most:
        return Saving(
            saved_s,
            min(low_s, time_s * (1 - 1 / max(1, WORST_USE * most))),
            high_s,
            None,
            nearest.limit,
        )
    if link.rate_bps or factors[0] * now_bps <= side.flow.peak_bps:
        return Saving(saved_s, low_s, high_s)
    shown = max(1, side.flow.peak_bps / now_bps) if now_bps else 1
    return Saving(saved_s, min(low_s, time_s * (1 - 1 / shown)), high_s, "at_most")


def slow_start_s(pipe_bytes: float, flight_bytes: float, rtt_s: float) -> float:
    """The time for which a link stands idle while a window doubles until it fills the pipe."""
    if pipe_bytes <= flight_bytes:
        return 0
    return rtt_s * max(0, float(np.log2(pipe_bytes / flight_bytes)) - 1 + flight_bytes / pipe_bytes)
