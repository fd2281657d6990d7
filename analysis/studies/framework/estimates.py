"""Values from samples, with their 95% intervals."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 500
#: Bounds the memory of resampling, in values held at once.
_BATCH_VALUES = 2_000_000


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, value: "float | Estimate") -> "Estimate":
        return value if isinstance(value, Estimate) else cls(float(value))


def bootstrap(statistic: Callable[..., Any], *samples: ArrayLike, paired: bool = False) -> Estimate:
    """A statistic of independent samples, with its percentile-bootstrap interval.

    `statistic` takes one array for each sample, and reduces their last axis. A sample of one
    value gives no interval.
    """
    # Importing scipy.stats for its bootstrap would add a second to every job.
    arrays = [np.asarray(sample, dtype=float) for sample in samples]
    value = float(statistic(*arrays))
    sizes = [array.shape[-1] for array in arrays]
    if min(sizes) < 2:
        return Estimate(value)
    random, batch = np.random.default_rng(0), max(1, _BATCH_VALUES // sum(sizes))
    values = []
    for done in range(0, RESAMPLES, batch):
        picks = [random.integers(n, size=(min(batch, RESAMPLES - done), n)) for n in sizes]
        picks = picks[:1] * len(arrays) if paired else picks
        values.append(statistic(*(a[..., pick] for a, pick in zip(arrays, picks, strict=True))))
    low, high = np.quantile(np.concatenate(values), [0.025, 0.975])
    return Estimate(value, float(low), float(high))


def jain_index(rates: ArrayLike) -> Any:
    """Fairness along the last axis: 1 if all are equal, and 1 / n if one of n has everything."""
    values = np.asarray(rates, dtype=float)
    return values.mean(axis=-1) ** 2 / (values**2).mean(axis=-1)


def mean(sample: ArrayLike) -> Estimate:
    return bootstrap(lambda values: values.mean(axis=-1), sample)


def ratio(above: ArrayLike, below: ArrayLike, paired: bool = False) -> Estimate:
    """The ratio of two samples' means."""
    return bootstrap(lambda a, b: a.mean(axis=-1) / b.mean(axis=-1), above, below, paired=paired)
