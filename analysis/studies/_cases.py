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


def under_settings(values: Mapping[str, Estimate]) -> dict[str, Any]:
    """A claim's `measured`, which is the first setting's value, and its `other_settings`."""
    (_, first), *others = values.items()
    return {"measured": first, "other_settings": dict(others)}


def _extreme(pick: Callable[[Iterable[float]], float], cases: Iterable[Estimate]) -> Estimate:
    ends = ([case.value if end is None else end for end in case] for case in cases)
    return Estimate(*map(pick, zip(*ends, strict=True)))
