"""The loss process of Mitzenmacher and Rajaraman, by maximum likelihood.

A packet is lost with chance p, or q if the one before it in its round was. A run of losses thus
starts with chance p, and goes on with chance q until its round ends. A capture does not show where
the path would end a round, so that is taken to be anywhere in the next W packets. Bernoulli loss is
q = p, Drop-Tail q = 1, and Correlated anything between.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowfit.analysis import store
from flowfit.analysis.fitting import intervals
from flowfit.analysis.measured import FLOW

Floats = NDArray[np.float64]

FEWEST_RUNS = 10
_Q = np.linspace(0, 1, 101)
#: The share of runs that fit no model, such as those that a timeout's retransmissions lengthen.
_STRAY = 0.002
#: Half of chi-squared's 95% point, for one parameter.
_LIKELY = intervals.Z**2 / 2


def process(flows: pl.DataFrame, losses: pl.DataFrame) -> pl.DataFrame:
    """Adds `loss_runs`, and with enough of them `p`, `q` and the `loss_model` that BIC picks."""
    runs = losses.join(flows.filter("is_bulk").select(FLOW, "unique_bytes"), on=FLOW)
    counts = runs.group_by(FLOW).agg(loss_runs=pl.len())
    runs = runs.filter(pl.len().over(FLOW) >= FEWEST_RUNS)
    starts = _start_chance(flows, runs)
    fitted = starts.join(_continuation(runs, starts), on=FLOW)
    joined = flows.join(counts, on=FLOW, how="left").join(fitted, on=FLOW, how="left")
    return joined.with_columns(col("loss_runs").fill_null(0))


def _start_chance(flows: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """Where losses cluster in time, the blocks of the flow differ by more than a count's chance."""
    blocks = runs.group_by(
        FLOW, intervals.block_of(col("offset_bytes"), col("unique_bytes")), maintain_order=True
    ).len()
    count, size = col("len").sum(), intervals.BLOCKS
    variance = ((col("len") ** 2).sum() - count**2 / size) * size / (size - 1)
    trials = col("sent_segments") - col("lost_segments") + col("count")
    p = col("count") / trials
    factor = (intervals.Z * pl.max_horizontal("count", "variance").sqrt() / col("count")).exp()
    return (
        blocks.group_by(FLOW)
        .agg(count=count, variance=variance)
        .join(flows.select(FLOW, "sent_segments", "lost_segments"), on=FLOW)
        .filter(trials >= col("count"))
        .select(FLOW, *intervals.between("p", p, p / factor, (p * factor).clip(None, 1)))
    )


def _continuation(runs: pl.DataFrame, starts: pl.DataFrame) -> pl.DataFrame:
    window = col("round_segments").fill_null(col("round_segments").median().over(FLOW))
    alike = (
        runs.group_by(
            FLOW, length="burst_segments", window=window.fill_null(1).round(), maintain_order=True
        )
        .len()
        .join(starts.select(FLOW, "p"), on=FLOW)
        .sort(FLOW, "length", "window")
    )
    first = alike[FLOW].arg_unique().to_numpy()
    length, size, count, p = (
        alike[name].to_numpy().astype(float)[:, None] for name in ("length", "window", "len", "p")
    )

    def by_flow(values: Floats) -> Floats:
        return np.add.reduceat(count * values, first) if len(first) else values

    likelihood = by_flow(np.log(_chance(length, size, _Q)))
    best, runs_seen = likelihood.max(axis=1), by_flow(np.ones_like(count))[:, 0]
    scores = {
        "bernoulli": by_flow(np.log(_chance(length, size, p)))[:, 0],
        "correlated": best - np.log(runs_seen) / 2,
        "drop_tail": likelihood[:, -1],
    }
    is_likely, step = likelihood >= best[:, None] - _LIKELY, _Q[1]
    return store.of_arrays(
        flow_id=alike[FLOW].to_numpy()[first],
        q=_Q[likelihood.argmax(axis=1)],
        q_low=(_Q[is_likely.argmax(axis=1)] - step).clip(0),
        q_high=(_Q[::-1][is_likely[:, ::-1].argmax(axis=1)] + step).clip(None, 1),
        loss_model=np.array(list(scores))[np.argmax(list(scores.values()), axis=0)],
    )


def _chance(length: Floats, window: Floats, q: Floats) -> Floats:
    """Of a run of this length, if its round has 1 to `window` packets left."""
    window = np.maximum(window, length)
    chance = q ** (length - 1) * ((1 - q) * (window - length) + 1) / window
    return np.asarray((1 - _STRAY) * chance + _STRAY / window)
