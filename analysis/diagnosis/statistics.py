"""Weighted statistics over a flow's intervals, which leave out what is unknown."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flowfit.analysis.diagnosis.evidence import Floats, Ints


class Estimate(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float


def quantiles(values: Floats, weights: Floats | Ints, *shares: float) -> list[float]:
    """NaN if no value is known."""
    known = np.flatnonzero(np.isfinite(values) & (weights > 0))
    if not len(known):
        return [math.nan] * len(shares)
    order = known[values[known].argsort()]
    summed = weights[order].cumsum()
    places = summed.searchsorted(np.multiply(shares, summed[-1])).clip(None, len(order) - 1)
    return list(values[order[places]].tolist())


def median(values: Floats, weights: Floats | Ints | None = None) -> float:
    return quantiles(values, np.ones(len(values)) if weights is None else weights, 0.5)[0]


def least(values: Floats) -> float:
    return float(np.fmin.reduce(values, initial=math.nan))


def most(values: Floats) -> float:
    return float(np.fmax.reduce(values, initial=math.nan))


def ratio(above: ArrayLike, below: ArrayLike) -> Floats:
    """NaN where it would divide by zero."""
    divisor = np.asarray(below, float)
    return np.asarray(np.divide(above, np.where(divisor > 0, divisor, math.nan)))


def share(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else 0.0
