"""One judged value from the many cases that a claim covers.

A claim about every case fails if any case does, so each end of the interval is the worst of the
cases' ends.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from flowfit.analysis.studies.framework.estimates import Estimate


def highest(cases: Iterable[Estimate]) -> Estimate:
    return _extreme(max, cases)


def lowest(cases: Iterable[Estimate]) -> Estimate:
    return _extreme(min, cases)


def furthest_from_1(ratios: Iterable[Estimate]) -> Estimate:
    """The highest or the lowest, for a claim that every ratio is close to 1."""
    listed = list(ratios)
    return max(highest(listed), lowest(listed), key=lambda ratio: abs(ratio.value - 1))


def largest_error(ratios: Iterable[Estimate]) -> Estimate:
    """How far from 1 the furthest ratio is."""
    return highest(
        Estimate(abs(value - 1), max(0, low - 1, 1 - high), max(1 - low, high - 1))
        for value, low, high in map(_ends, ratios)
    )


def under_settings(values: Mapping[str, Estimate]) -> dict[str, Any]:
    """A claim's `measured`, which is the first setting's value, and its `other_settings`."""
    (_, first), *others = values.items()
    return {"measured": first, "other_settings": dict(others)}


def percent_more(ratio: Estimate) -> Estimate:
    """A ratio in the form in which a paper states a gain: 1.1 is 10."""
    return Estimate(*(100 * (end - 1) for end in _ends(ratio)))


def _extreme(pick: Callable[[Iterable[float]], float], cases: Iterable[Estimate]) -> Estimate:
    return Estimate(*map(pick, zip(*map(_ends, cases), strict=True)))


def _ends(estimate: Estimate) -> tuple[float, float, float]:
    value, low, high = estimate
    return value, value if low is None else low, value if high is None else high
