"""Values from samples, with their 95% intervals.

Snakemake imports the studies to list their jobs, so SciPy is imported only where it is used.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flowfit.base import units

RESAMPLES = 500
#: Bounds the memory of resampling, in values held at once.
_BATCH_VALUES = 2_000_000
#: With fewer values, the percentiles of a bootstrap lie too close together.
_FEW = 30


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, value: "float | Estimate") -> "Estimate":
        return value if isinstance(value, Estimate) else cls(float(value))

    @property
    def words(self) -> str:
        value, low, high = map(units.rounded, self)
        return value if low == high else f"{value} ({low} to {high})"


def bootstrap(statistic: Callable[..., Any], *samples: ArrayLike, paired: bool = False) -> Estimate:
    """A statistic of independent samples, with its interval: the bootstrap's percentiles, or for
    a small sample Student's t times the bootstrap's standard error.

    `statistic` takes one array for each sample, and reduces their last axis. A sample of one
    value gives no interval.
    """
    from scipy import stats

    arrays = [np.asarray(sample, dtype=float) for sample in samples]
    value, least = float(statistic(*arrays)), min(array.shape[-1] for array in arrays)
    if least < 2:
        return Estimate(value)

    def resampled(*picks: Any, axis: int) -> Any:
        taken = (array[..., at] for array, at in zip(arrays, picks, strict=True))
        return np.asarray(statistic(*taken), dtype=float)

    # Places are resampled, since SciPy would broadcast the samples' other axes against each other.
    found = stats.bootstrap(
        [np.arange(array.shape[-1]) for array in arrays],
        resampled,
        n_resamples=RESAMPLES,
        batch=max(1, _BATCH_VALUES // sum(array.size for array in arrays)),
        vectorized=True,
        paired=paired,
        method="percentile",
        rng=0,
    )
    if least >= _FEW:
        return Estimate(value, *map(float, found.confidence_interval))
    error = float(found.standard_error) * math.sqrt(least / (least - 1))
    margin = float(stats.t.ppf(0.975, least - 1)) * error
    return Estimate(value, value - margin, value + margin)


def on_log_scale(
    statistic: Callable[..., Any], *samples: ArrayLike, paired: bool = False
) -> Estimate:
    """As `bootstrap`, for a positive statistic that varies by factors from run to run."""
    logs = bootstrap(lambda *arrays: np.log(statistic(*arrays)), *samples, paired=paired)
    return Estimate(*(math.exp(end) for end in logs if end is not None))


def distance(value: float, *sizes: int) -> Estimate:
    """A Kolmogorov distance between distributions, of which one or both are samples this large."""
    from scipy import stats

    margin = float(stats.kstwobign.ppf(0.95)) * math.sqrt(sum(1 / size for size in sizes))
    return Estimate(value, max(0, value - margin), min(1, value + margin))


def jain_index(rates: ArrayLike) -> Any:
    """Fairness along the last axis: 1 if all are equal, and 1 / n if one of n has everything."""
    values = np.asarray(rates, dtype=float)
    return values.mean(axis=-1) ** 2 / (values**2).mean(axis=-1)


def mean(sample: ArrayLike) -> Estimate:
    return bootstrap(lambda values: values.mean(axis=-1), sample)


def median(sample: ArrayLike) -> Estimate:
    return bootstrap(lambda values: np.median(values, axis=-1), sample)


def ratio(above: ArrayLike, below: ArrayLike, paired: bool = False) -> Estimate:
    """The ratio of two samples' means."""
    return bootstrap(lambda a, b: a.mean(axis=-1) / b.mean(axis=-1), above, below, paired=paired)
