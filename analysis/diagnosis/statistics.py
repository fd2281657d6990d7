"""Weighted statistics over a flow's intervals, which leave out what is unknown."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flowfit.analysis.diagnosis.tables import Floats, Ints


class Estimate(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float


def quantiles(values: Floats, weights: Floats | Ints, *shares: float) -> list[float]:
    """NaN if no value is known."""
    order = values.argsort()
    ordered = values[order]
    # NaN sorts last.
    summed = weights[order[: ordered.searchsorted(math.inf)]].cumsum()
    if not len(summed) or (whole := summed[-1]) <= 0:
        return [math.nan] * len(shares)
    return [float(ordered[summed.searchsorted(share * whole)]) for share in shares]


def median(values: Floats, weights: Floats | Ints | None = None) -> float:
    return quantiles(values, np.ones(len(values)) if weights is None else weights, 0.5)[0]


def interpolated(values: Floats | Ints, share: float) -> float:
    """As `np.quantile` of values that are all known, in a tenth of the time."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def least(values: Floats) -> float:
    return float(np.fmin.reduce(values, initial=math.nan))


def most(values: Floats) -> float:
    return float(np.fmax.reduce(values, initial=math.nan))


def ratio(above: ArrayLike, below: ArrayLike) -> Floats:
    """NaN where it would divide by zero."""
    divisor = np.asarray(below, float)
    return np.asarray(np.divide(above, np.where(divisor > 0, divisor, math.nan)))


def share(part: Any, whole: Any) -> float:
    return float(part / whole) if whole > 0 else 0.0


def or_zero(values: Floats | float) -> Floats:
    """As `np.nan_to_num` of finite values, in a tenth of the time."""
    return np.where(values == values, values, 0.0)
