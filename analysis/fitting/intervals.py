"""95% intervals, for all flows at once.

Rounds of one sawtooth depend on each other, so no interval counts rounds. Each rests on how whole
cycles or long blocks of a flow differ from each other. An estimate `x` has the columns `x`, `x_low`
and `x_high`.
"""

import polars as pl

#: A flow is cut into so many blocks.
BLOCKS = 12
Z = 1.96


def student(clusters: pl.Expr) -> pl.Expr:
    """The 97.5% point of Student's t for a mean of so many, to within 1%. NULL for one.

    A test compares it with SciPy's, whose import would slow a small `explain` by over a third.
    """
    freedom = clusters.cast(pl.Float64) - 1
    # Fisher's expansion in 1 / freedom, which is poor for the first two.
    series = Z + 2.3723 / freedom + 2.8227 / freedom**2 + 2.556 / freedom**3 + 1.59 / freedom**4
    return pl.when(freedom == 1).then(12.71).when(freedom > 1).then(series)


def block_of(position: pl.Expr, length: pl.Expr) -> pl.Expr:
    return (BLOCKS * position // length).clip(0, BLOCKS - 1).cast(pl.Int64).alias("block")


def ratio(top: str, bottom: str) -> tuple[pl.Expr, pl.Expr]:
    """Over a row for each cluster: the ratio of two sums, and its interval's half-width."""
    above, below, clusters = pl.col(top), pl.col(bottom), pl.len()
    estimate = above.sum() / below.sum()
    variance = ((above - estimate * below) ** 2).sum() * clusters / (clusters - 1)
    return estimate, student(clusters) * variance.sqrt() / below.sum()


def around(name: str, estimate: pl.Expr, *errors: pl.Expr) -> list[pl.Expr]:
    """A quantity that is not negative, with half-widths of independent causes."""
    half = sum((error**2 for error in errors), pl.lit(0.0)).sqrt()
    return between(name, estimate, (estimate - half).clip(0), estimate + half)


def between(name: str, estimate: pl.Expr, low: pl.Expr, high: pl.Expr) -> list[pl.Expr]:
    return [estimate.alias(name), low.alias(f"{name}_low"), high.alias(f"{name}_high")]


def median(name: str, values: pl.Expr) -> list[pl.Expr]:
    """Within a group of independent values, their median, with the order statistics' interval."""
    ordered, count = values.drop_nulls().sort(), values.count().cast(pl.Int64)
    rank = ((count - Z * count.sqrt()) / 2 - 0.5).round().clip(0).cast(pl.Int64)
    low, high = ordered.slice(rank, 1).first(), ordered.reverse().slice(rank, 1).first()
    return between(name, values.median(), low, high)


def spread(values: pl.Expr) -> pl.Expr:
    """The distance between the quartiles, over the median."""
    return (values.quantile(0.75) - values.quantile(0.25)) / values.median()
