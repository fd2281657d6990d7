"""Estimates where the time of very many connections went, from a sample of them.

A connection is drawn with a chance that follows its duration, so each that is drawn stands for an
equal stretch of time, and one that is longer than that stands for itself.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from flowfit.analysis.fitting.intervals import Z
from flowfit.analysis.measured import CONNECTION

#: With none of so many draws, a cause has at most this over their number, with 95% confidence.
_RULE_OF_THREE = 3


class Estimate(NamedTuple):
    #: By cause.
    times_s: dict[str, float]
    #: The widest 95% interval of any cause's share reaches this far to each side.
    margin: float


def draw(connections: pl.DataFrame, count: int) -> pl.DataFrame:
    """So many, each with the `weight` by which its times count. The draws are evenly spaced, so
    `connections` should have those that are alike next to each other."""
    timed = connections.filter(col("duration_s") > 0).select(CONNECTION, "duration_s")
    if len(timed) <= count:
        return timed.with_columns(weight=1.0)
    times_s = timed["duration_s"].to_numpy()
    longest_s = np.sort(times_s)[::-1]
    # The stretch for each draw, if the 0, 1, 2... longest were taken for themselves.
    steps_s = longest_s[::-1].cumsum()[::-1][:count] / np.arange(count, 0, -1)
    step_s = steps_s[(longest_s[:count] < steps_s).argmax()]
    is_long = times_s >= step_s
    marks = np.floor(np.where(is_long, 0, times_s).cumsum() / step_s + 0.5)
    is_drawn = is_long | (np.diff(marks, prepend=0) > 0)
    return timed.with_columns(weight=np.maximum(1, step_s / times_s)).filter(is_drawn)


def estimate(drawn: pl.DataFrame, time_spent: pl.DataFrame) -> Estimate:
    """The margin is that of independent draws, which evenly spaced ones usually beat."""
    part, is_chance = col("part_s"), col("weight") > 1
    parts = (
        time_spent.join(drawn.select(CONNECTION, "weight"), on=CONNECTION, maintain_order="left")
        .group_by("cause", CONNECTION, "weight", maintain_order=True)
        .agg(part_s=(col("duration_s") * col("weight")).sum())
    )
    stretches_s = drawn.select((col("duration_s") * col("weight")).filter(is_chance)).to_series()
    draws, by_chance = max(2, len(stretches_s)), part.filter(is_chance)
    causes = parts.group_by("cause", maintain_order=True).agg(
        part.sum(),
        variance=((by_chance**2).sum() - by_chance.sum() ** 2 / draws) * draws / (draws - 1),
    )
    error_s = max(
        Z * math.sqrt(max([0, *causes["variance"]])), _RULE_OF_THREE * sum(stretches_s) / draws
    )
    whole_s = sum(causes["part_s"])
    return Estimate(dict(causes.select("cause", part).rows()), error_s / whole_s if whole_s else 0)
