"""Turns estimates into what a claim is judged on, such as the worst of a whole range."""

from collections.abc import Callable, Iterable

from flowfit.analysis.studies.framework.estimates import Estimate


def least(values: Iterable[Estimate]) -> Estimate:
    return _pick(min, values)


def greatest(values: Iterable[Estimate]) -> Estimate:
    return _pick(max, values)


def greatest_error(ratios: Iterable[Estimate]) -> Estimate:
    """How far from 1 the furthest ratio is."""
    return greatest(
        Estimate(abs(value - 1), max(0, low - 1, 1 - high), max(1 - low, high - 1))
        for value, low, high in map(_ends, ratios)
    )


def percent_more(ratio: Estimate) -> Estimate:
    """A ratio in the form in which a paper states a gain: 1.1 is 10."""
    return Estimate(*(100 * (end - 1) for end in _ends(ratio)))


def _pick(choose: Callable[[Iterable[float]], float], values: Iterable[Estimate]) -> Estimate:
    """Each end is chosen apart, so a wide interval counts even if its value is not the worst."""
    return Estimate(*map(choose, zip(*map(_ends, values), strict=True)))


def _ends(estimate: Estimate) -> tuple[float, float, float]:
    value, low, high = estimate
    return value, value if low is None else low, value if high is None else high
