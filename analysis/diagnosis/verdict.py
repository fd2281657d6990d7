"""Divides a connection's time among the causes, and ranks their remedies."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from flowfit.analysis.diagnosis import multipath
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.causes import CAUSES, handshake, unknown
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats

#: A cause with less of the time than this gets no remedy.
LEAST_SHARE = 0.02
#: The share of a cause's time that a change for another may add or take away. Losses fall
#: differently in a changed transfer, and a window's time goes with the RTT. Then the share by
#: which any time differs between two runs. benchmarks/diagnosis.py gives the coverage of these.
MOVES = {
    "loss": 0.6,
    "reordering": 0.6,
    "policer": 0.6,
    "unknown": 0.6,
    "bottleneck": 0.3,
    "slow_start": 0.3,
    "receiver_window": 0.3,
}
JITTER = 0.1
#: These cannot save more than half of the time.
HALVING = ("halve_rtt",)


@dataclass(eq=False)
class Claim:
    """The time that one cause took from one side."""

    cause: Cause
    side: Side
    #: For each interval, without what passed during the other direction's time, and with it.
    taken_s: Floats
    own_s: Floats

    @cached_property
    def time_s(self) -> float:
        return float(self.taken_s.sum())

    @cached_property
    def explanation(self) -> Explanation:
        return self.cause.explain(self.side, self.taken_s)

    @cached_property
    def remedies(self) -> list[Remedy]:
        return self.cause.remedies(self.side, self.taken_s)


@dataclass
class Verdict:
    #: The claim that stands for the root cause.
    root: Claim
    #: The root cause's cure comes first, and then the others by what they save.
    remedies: list[Remedy]
    claims: list[Claim] = field(default_factory=list)


def claims_on(sides: Sequence[Side]) -> list[Claim]:
    found = []
    for cause in CAUSES:
        for side in sides:
            if cause.waits and side.waits.isdisjoint(cause.waits):
                continue
            taken_s = cause.claim(side)
            if taken_s is not None and np.count_nonzero(taken_s):
                counted_s = taken_s if cause is handshake.CAUSE else taken_s * side.weights
                found.append(Claim(multipath.credible(cause, side), side, counted_s, taken_s))
    return found


def of(claims: Sequence[Claim]) -> Verdict | None:
    """The root cause is the one whose cure saves the most. Causes with one cure count together."""
    whole_s = sum(claim.time_s for claim in claims)
    if whole_s <= 0:
        return None
    chosen = [claim for claim in claims if claim.time_s >= LEAST_SHARE * whole_s]
    chosen.sort(key=lambda claim: -claim.time_s)
    remedies: dict[str, Remedy] = {}
    worth_s: dict[str, float] = defaultdict(float)
    cured: dict[str, list[Claim]] = defaultdict(list)
    for claim in chosen:
        for remedy in claim.remedies:
            first = remedies.setdefault(remedy.name, remedy)
            if first is not remedy:
                remedies[remedy.name] = first._replace(saving=first.saving.plus(remedy.saving))
        cure = claim.remedies[0].name if claim.remedies else unknown.CAUSE.name
        worth_s[cure] += _worth_s(claim)
        cured[cure].append(claim)
    best = max(worth_s, key=worth_s.__getitem__)
    widened = (_widened(remedy, claims, chosen) for remedy in remedies.values())
    ranked = sorted(widened, key=lambda r: (r.name != best, -r.saving.time_s))
    return Verdict(_main(cured[best]), ranked, list(claims))


def _widened(remedy: Remedy, claims: Sequence[Claim], chosen: Sequence[Claim]) -> Remedy:
    """A change may also move the time of the causes that did not offer it, and a round trip."""
    offering = [claim for claim in chosen if any(r.name == remedy.name for r in claim.remedies)]
    others = [claim for claim in claims if claim not in offering]
    open_s = sum(claim.time_s * MOVES.get(claim.cause.limited_by, 0) for claim in others)
    open_s += claims[0].side.path.rtt_s + JITTER * sum(claim.time_s for claim in others)
    saving = remedy.saving
    high_s = None if saving.high_s is None else saving.high_s + open_s
    if high_s and remedy.name in HALVING:
        high_s = min(high_s, max(saving.time_s, sum(claim.time_s for claim in claims) / 2))
    return remedy._replace(
        saving=saving._replace(low_s=max(0, saving.low_s - open_s), high_s=high_s)
    )


def _worth_s(claim: Claim) -> float:
    """Where the capture hides the next limit, a cure is taken to halve the time, as doubling the
    link or halving the RTT would."""
    if not claim.remedies:
        return claim.time_s / 2
    saving = claim.remedies[0].saving
    return max(saving.time_s, claim.time_s / 2) if saving.bound == "at_least" else saving.time_s


def _main(claims: Sequence[Claim]) -> Claim:
    """Of those with one cure, the cause with the most time. An ordinary handshake is no cause."""
    times_s: dict[str, float] = defaultdict(float)
    for claim in claims:
        times_s[claim.cause.name] += claim.time_s * (claim.cause is not handshake.CAUSE)
    return max(claims, key=lambda claim: (times_s[claim.cause.name], claim.time_s))
