"""Compares the groups of flows that the sample sheet makes, and fits the models to each."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
from polars import col

from flowfit.analysis import store
from flowfit.analysis.comparison import Comparison
from flowfit.analysis.fitting import contrasts, loss, transfer
from flowfit.analysis.fitting.contrasts import Contrast, Estimate
from flowfit.analysis.fitting.members import STANDS_FOR_CAPTURE, Members
from flowfit.analysis.fitting.profile import attempt
from flowfit.analysis.measured import FLOW
from flowfit.analysis.schema.columns import HAS_RATE

METRICS = (
    *("goodput_bps", "transfer_time_s", "rtt_median_s", "loss_rate", "reorder_ratio"),
    *("rtt_min_s", "unique_bytes"),
)
SEED = 1

Row = dict[str, Any]
_ALL_COLUMNS = Comparison()


def compare(
    samples: pl.DataFrame, parts: Iterable[Members], comparison: Comparison = _ALL_COLUMNS
) -> dict[str, pl.DataFrame]:
    """The tables `groups`, `group_flows` and `differences`, and the groups' rows of `fits`."""
    labelled = [part.labelled(samples) for part in parts]
    profiles, fits, losses = (
        pl.concat(tables).sort(FLOW, maintain_order=True) for tables in zip(*labelled, strict=True)
    )
    comparison, rng = comparison.of_sheet(samples.to_dicts()), np.random.default_rng(SEED)
    rows: dict[str, list[Row]] = {"groups": [], "differences": [], "fits": [], "group_flows": []}
    standing = profiles.filter(STANDS_FOR_CAPTURE)
    for label in comparison.columns:
        members = _members(samples, standing, label, comparison)
        rows["group_flows"] += members.select("label", "value", "within", "pair", FLOW).to_dicts()
        for (value,), flows in members.group_by("value", maintain_order=True):
            key = {"label": label, "value": value}
            rows["fits"] += [key | row for row in _fits(flows, fits, losses, rng)]
        for metric in METRICS:
            known = members.select("value", "within", "pair", "capture", x=metric).drop_nulls("x")
            for table, row in _of_metric(known.cast({"x": pl.Float64}), comparison, rng):
                rows[table].append({"label": label, "metric": metric} | row)
    return {name: store.frame(name, listed) for name, listed in rows.items()}


def _members(
    samples: pl.DataFrame, flows: pl.DataFrame, label: str, comparison: Comparison
) -> pl.DataFrame:
    """The flows in the sheet's order, each with its `value`, `pair` and `within`."""

    def cell(title: str) -> pl.Expr:
        cells = samples.filter(label=title)
        return col("capture").replace_strict(
            cells["capture"], cells["value"], default=None, return_dtype=pl.String
        )

    nothing = pl.lit(None, pl.String)
    others = [name for name in comparison.columns if name != label and comparison.crossed]
    settings = [pl.lit(f"{name} = ") + cell(name) for name in others]
    members = samples.filter(label=label).join(flows, on="capture", maintain_order="left_right")
    # A group that has several views of a transfer counts the best one.
    best = col(FLOW).sort_by(~col("is_primary"), "path_position", FLOW, nulls_last=True).first()
    return members.filter(col(FLOW) == best.over("value", "transfer_id")).with_columns(
        goodput_bps=pl.when(pl.sql_expr(HAS_RATE)).then("goodput_bps"),
        reorder_ratio="path_reorder_ratio",
        pair=cell(comparison.paired_by) if comparison.paired_by else nothing,
        within=pl.concat_str(settings, separator=", ") if others else nothing,
    )


def _of_metric(
    known: pl.DataFrame, comparison: Comparison, rng: np.random.Generator
) -> Iterator[tuple[str, Row]]:
    """Each row with its table: over all flows, and then within each setting of the others."""
    values = known["value"].unique(maintain_order=True).to_list()
    settings = known.drop_nulls("within").group_by("within", maintain_order=True)
    first_ratios: dict[str, Estimate] = {}
    for (within,), flows in [((None,), known), *settings]:
        groups = {value: rows for value in values if len(rows := flows.filter(value=value))}
        medians = {value: contrasts.median(rows, rng) for value, rows in groups.items()}
        for value, rows in groups.items():
            key = {"value": value, "within": within}
            yield "groups", key | _distribution(rows) | medians[value].row("median", "ci")
            if value == values[0] or values[0] not in groups:
                continue
            contrast: Contrast | None = (
                contrasts.of_pairs(rows, groups[values[0]], rng) if comparison.paired_by else None
            )
            contrast = contrast or contrasts.of_medians(medians[value], medians[values[0]])
            row = key | {"baseline": values[0]} | contrast.row()
            if within and contrast.ratio:
                first = first_ratios.setdefault(value, contrast.ratio)
                if first is not contrast.ratio and (change := contrast.ratio.over(first)):
                    row |= change.row("interaction", "interaction")
            yield "differences", row


def _distribution(known: pl.DataFrame) -> Row:
    x = col("x")
    percentiles = {f"p{n}": x.quantile(n / 100, "linear") for n in (10, 25, 75, 90)}
    counts = {"captures": col("capture").n_unique(), "flows": pl.len()}
    return known.select(mean=x.mean(), **percentiles, **counts).row(0, named=True)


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
                median = contrasts.median(each.select("capture", x="estimate"), rng)
                yield row | median.row("estimate", "ci")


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
