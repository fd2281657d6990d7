"""A group's median, and one group against another, with 95% intervals.

Flows of one capture share a path and a time, so the bootstrap draws whole captures. Only where a
group has under three does it draw flows. Pairs are compared by Student's t, which holds for the few
that most studies have.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import stdtrit

FEWEST_UNITS = 3
DRAWS = 2000
#: Large groups get fewer draws, down to a tenth.
MOST_CELLS = 2_000_000
_ENDS = [0.025, 0.975]
_MOST_LOG = 300

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    value: float
    #: Of what it could have been. None with too little data.
    draws: Floats | None = None
    #: The interval, where it is known exactly.
    exact: Floats | None = None

    def row(self, name: str, interval: str) -> dict[str, Any]:
        if self.draws is None:
            return {name: self.value}
        low, high = np.quantile(self.draws, _ENDS) if self.exact is None else self.exact
        return {name: self.value, f"{interval}_low": float(low), f"{interval}_high": float(high)}

    def less(self, other: "Estimate") -> "Estimate":
        both = self._draws_with(other)
        return Estimate(self.value - other.value, both[0] - both[1] if both else None)

    def over(self, other: "Estimate") -> "Estimate | None":
        if not other.value:
            return None
        both = self._draws_with(other)
        draws = both[0] / both[1] if both and both[1].all() else None
        return Estimate(self.value / other.value, draws)

    def _draws_with(self, other: "Estimate") -> tuple[Floats, Floats] | None:
        if self.draws is None or other.draws is None:
            return None
        return self.draws[: len(other.draws)], other.draws[: len(self.draws)]


class Contrast(NamedTuple):
    difference: Estimate
    ratio: Estimate | None
    pairs: int | None = None

    def row(self) -> dict[str, Any]:
        ratio = self.ratio.row("ratio", "ratio") if self.ratio else {}
        return self.difference.row("difference", "ci") | ratio | {"pairs": self.pairs}


def median(known: pl.DataFrame, rng: np.random.Generator) -> Estimate:
    """Of the column `x`, beside `capture`."""
    known = known.sort("x", "capture")
    values, units = known["x"].to_numpy(), known["capture"].rank("dense").to_numpy() - 1
    if units.max() + 1 < FEWEST_UNITS:
        units = np.arange(len(values), dtype=units.dtype)
    count = int(units.max()) + 1
    if count < FEWEST_UNITS:
        return Estimate(float(np.median(values)))
    draws = []
    rounds = np.clip(MOST_CELLS // len(values), DRAWS // 10, DRAWS)
    for _ in range(rounds // 50):
        drawn = rng.multinomial(count, np.full(count, 1 / count), 50)[:, units].cumsum(axis=1)
        low, high = ((2 * drawn + side <= drawn[:, -1:]).sum(axis=1) for side in (1, 0))
        draws.append((values[low] + values[high]) / 2)
    return Estimate(float(np.median(values)), np.concatenate(draws))


def of_medians(own: Estimate, baseline: Estimate) -> Contrast:
    return Contrast(own.less(baseline), own.over(baseline))


def of_pairs(
    own: pl.DataFrame, baseline: pl.DataFrame, rng: np.random.Generator
) -> Contrast | None:
    """Each has `x` and `pair`, and a pair counts with its median in each. The result is the mean of
    the pairs' differences and the geometric mean of their ratios, or None with no pair."""
    ours, theirs = (
        rows.drop_nulls("pair").group_by("pair").agg(pl.col("x").median())
        for rows in (own, baseline)
    )
    both = ours.join(theirs, on="pair").sort("pair")
    if both.is_empty():
        return None
    after, before = both["x"].to_numpy(), both["x_right"].to_numpy()
    ratio = None
    if after.all() and before.all():
        value, *spread = _mean(np.log(after / before), rng)
        ratio = Estimate(float(np.exp(value)), *(x if x is None else np.exp(x) for x in spread))
    return Contrast(_mean(after - before, rng), ratio, len(both))


def _mean(values: Floats, rng: np.random.Generator) -> Estimate:
    mean, freedom = float(values.mean()), len(values) - 1
    if not freedom:
        return Estimate(mean)
    error = values.std(ddof=1) / np.sqrt(len(values))
    # With two pairs the tails are so long that a few draws would overflow.
    draws = (error * rng.standard_t(freedom, DRAWS)).clip(-_MOST_LOG, _MOST_LOG)
    return Estimate(mean, mean + draws, mean + error * stdtrit(freedom, _ENDS))
