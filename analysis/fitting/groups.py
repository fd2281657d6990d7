"""Compares the groups of flows that the sample sheet makes, and fits the models to each.

Flows of one capture share a path and a time, so the bootstrap draws whole captures. Only where a
group has under three does it draw flows.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowfit.analysis import store
from flowfit.analysis.fitting import loss, transfer
from flowfit.analysis.fitting.profile import attempt
from flowfit.analysis.measured import FLOW

METRICS = ("goodput_bps", "transfer_time_s", "rtt_median_s", "loss_rate", "reorder_ratio")
#: A column with more is a note or a name, and makes no groups.
MAX_VALUES = 50
FEWEST_UNITS = 3
DRAWS = 2000
#: Large groups get fewer draws, down to a tenth.
MOST_CELLS = 2_000_000
SEED = 1

Row = dict[str, Any]
_STANDS_FOR_CAPTURE = col("is_bulk") | (
    col("unique_bytes") == col("unique_bytes").max().over("capture")
)


class Median(NamedTuple):
    value: float
    #: None with too few captures and flows.
    draws: NDArray[np.float64] | None


class Members(NamedTuple):
    """What is needed of the flows that may stand for their capture in a group."""

    profiles: pl.DataFrame
    fits: pl.DataFrame
    losses: pl.DataFrame

    @classmethod
    def of(cls, *tables: pl.DataFrame) -> "Members":
        """From whole tables. They do not depend on the sample sheet, so an edit refits nothing."""
        return cls(*tables)._where(tables[0].filter(_STANDS_FOR_CAPTURE))

    def labelled(self, samples: pl.DataFrame) -> "Members":
        return self._where(self.profiles.join(samples, on="capture", how="semi"))

    def _where(self, flows: pl.DataFrame) -> "Members":
        kept = (rows.join(flows, on=FLOW, how="semi", maintain_order="left") for rows in self)
        return Members(*kept)


def compare(samples: pl.DataFrame, parts: Iterable[Members]) -> dict[str, pl.DataFrame]:
    """The tables `groups` and `differences`, and the groups' rows of `fits`."""
    labelled = [part.labelled(samples) for part in parts]
    profiles, fits, losses = (
        pl.concat(tables).sort(FLOW, maintain_order=True) for tables in zip(*labelled, strict=True)
    )
    members = samples.filter(col("value").n_unique().over("label") <= MAX_VALUES).join(
        profiles.filter(_STANDS_FOR_CAPTURE), on="capture", maintain_order="left_right"
    )
    # A group that has several views of a transfer counts the best one.
    best = col(FLOW).sort_by(~col("is_primary"), "path_position", FLOW, nulls_last=True).first()
    members = members.filter(col(FLOW) == best.over("label", "value", "transfer_id")).with_columns(
        reorder_ratio="path_reorder_ratio"
    )
    rng = np.random.default_rng(SEED)
    rows: dict[str, list[Row]] = {"groups": [], "differences": [], "fits": []}
    baselines: dict[tuple[str, str], tuple[str, Median]] = {}
    for (label, value), flows in members.group_by("label", "value", maintain_order=True):
        key = {"label": label, "value": value}
        rows["fits"] += [key | row for row in _fits(flows, fits, losses, rng)]
        for metric in METRICS:
            known = flows.select("capture", x=metric).drop_nulls()
            if known.is_empty():
                continue
            median, about = _median(known, rng), key | {"metric": metric}
            rows["groups"].append(about | _distribution(known) | _interval(median.draws))
            name, baseline = baselines.setdefault((label, metric), (value, median))
            if name != value:
                rows["differences"].append(about | {"baseline": name} | _against(median, baseline))
    return {name: store.frame(name, listed) for name, listed in rows.items()}


def _distribution(known: pl.DataFrame) -> Row:
    x = col("x")
    percentiles = {f"p{n}": x.quantile(n / 100, "linear") for n in (10, 25, 75, 90)}
    counts = {"captures": col("capture").n_unique(), "flows": pl.len()}
    return known.select(mean=x.mean(), median=x.median(), **percentiles, **counts).row(
        0, named=True
    )


def _median(known: pl.DataFrame, rng: np.random.Generator) -> Median:
    known = known.sort("x", "capture")
    values, units = known["x"].to_numpy(), known["capture"].rank("dense").to_numpy() - 1
    if units.max() + 1 < FEWEST_UNITS:
        units = np.arange(len(values), dtype=units.dtype)
    count = int(units.max()) + 1
    if count < FEWEST_UNITS:
        return Median(float(np.median(values)), None)
    draws = []
    rounds = np.clip(MOST_CELLS // len(values), DRAWS // 10, DRAWS)
    for _ in range(rounds // 50):
        drawn = rng.multinomial(count, np.full(count, 1 / count), 50)[:, units].cumsum(axis=1)
        low, high = ((2 * drawn + side <= drawn[:, -1:]).sum(axis=1) for side in (1, 0))
        draws.append((values[low] + values[high]) / 2)
    return Median(float(np.median(values)), np.concatenate(draws))


def _interval(draws: NDArray[np.float64] | None, name: str = "ci") -> Row:
    if draws is None:
        return {}
    low, high = np.quantile(draws, [0.025, 0.975])
    return {f"{name}_low": float(low), f"{name}_high": float(high)}


def _against(own: Median, baseline: Median) -> Row:
    row = {"difference": own.value - baseline.value}
    row |= {"ratio": own.value / baseline.value} if baseline.value else {}
    if own.draws is not None and baseline.draws is not None:
        ours, theirs = own.draws[: len(baseline.draws)], baseline.draws[: len(own.draws)]
        row |= _interval(ours - theirs)
        row |= _interval(ours / theirs, "ratio") if theirs.all() else {}
    return row


def _fits(
    flows: pl.DataFrame, fits: pl.DataFrame, losses: pl.DataFrame, rng: np.random.Generator
) -> Iterator[Row]:
    """Losses are pooled, since short flows have few each. The rest are medians or modes."""
    yield from _pooled_loss(flows, losses)
    own = fits.join(flows.select(FLOW, "capture"), on=FLOW, maintain_order="left").filter(
        ~col("model").is_in(["loss", "transfer_time"])
    )
    for (model,), rows in own.group_by("model", maintain_order=True):
        fitted = rows.filter(col("estimate").is_not_null() | col("choice").is_not_null())
        if fitted.is_empty():
            yield {"model": model, "reason": rows["reason"].mode().sort()[0]}
        for (parameter,), each in fitted.group_by("parameter", maintain_order=True):
            row = {"model": model, "parameter": parameter, "samples": len(each)}
            if each["choice"][0]:
                yield row | {"choice": each["choice"].mode().sort()[0]}
            else:
                median = _median(each.select("capture", x="estimate"), rng)
                yield row | {"estimate": median.value} | _interval(median.draws)


def _pooled_loss(flows: pl.DataFrame, losses: pl.DataFrame) -> Iterator[Row]:
    """The group's flows end to end, so that the blocks of its interval are whole captures."""
    before = col("unique_bytes").cum_sum() - col("unique_bytes")
    as_one = {FLOW: pl.lit(0, pl.Int64)}
    runs = losses.join(flows.select(FLOW, before=before), on=FLOW).with_columns(
        col("offset_bytes") + col("before"), **as_one
    )
    totals = col("unique_bytes", "sent_segments", "lost_segments").sum()
    group = loss.process(flows.select(totals, is_bulk=True, **as_one), runs).row(0, named=True)
    if group["p"] is None:
        yield from (
            {"model": name, "reason": "too few losses"} for name in ("loss", "transfer_time")
        )
        return
    counted = {"model": "loss", "samples": len(flows)}
    yield counted | {"parameter": "kind", "choice": group["loss_model"]}
    for name in "pq":
        ends = {"ci_low": group[f"{name}_low"], "ci_high": group[f"{name}_high"]}
        yield counted | {"parameter": name, "estimate": group[name]} | ends
    result = attempt(lambda group: transfer.of_group(group, flows), group)
    if isinstance(result, str):
        yield {"model": "transfer_time", "reason": result}
        return
    for name, estimate in result.items():
        yield {"model": "transfer_time", "parameter": name, "estimate": estimate}
