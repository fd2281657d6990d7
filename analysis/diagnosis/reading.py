"""From the engine's tables to the typed evidence."""

from dataclasses import fields

import polars as pl
from polars import col

from flowfit.analysis.diagnosis import legs, tables
from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.tables import WAIT_COLUMNS, ByFlow, Wait
from flowfit.analysis.joined import Joined
from flowfit.analysis.measured import CONNECTION, FLOW, Measured


def flows_of(
    measured: Measured, flows: pl.DataFrame, cuts: pl.DataFrame, joined: Joined
) -> dict[int, Flow]:
    """Those of `flows` that have intervals. `cuts` are the reductions with their history."""
    waits = col("kind").replace_strict(
        {w.name.lower(): int(w) for w in Wait}, return_dtype=pl.Int64
    )
    reductions = cuts.with_columns(
        is_spurious="is_false",
        is_timeout=col("cause") == "timeout",
        is_for_mark=col("cause") == "ecn",
    )
    scales = {f"is_{scale}": col("scale") == scale for scale in ("first", "long")}
    arrays = tables.Tables(
        ByFlow(
            tables.Intervals, measured.intervals.with_columns(waits_s=pl.concat_arr(WAIT_COLUMNS))
        ),
        ByFlow(tables.Waits, measured.waits.with_columns(wait=waits, number="count")),
        ByFlow(tables.Stalls, measured.stalls),
        ByFlow(tables.Drops, _drops(measured)),
        ByFlow(tables.Reductions, reductions),
        ByFlow(tables.Spacings, measured.spacings.with_columns(**scales)),
        ByFlow(tables.Phases, measured.phases),
    )
    flows = flows.with_columns(largest_scale=col("window_scale").max().over(CONNECTION))
    names = [field.name for field in fields(Flow)[2:]]
    rows = flows.join(measured.intervals, on=FLOW, how="semi", maintain_order="left").select(names)
    between, none = legs.of_flows(joined, rows), legs.Legs()
    return {row[0]: Flow(arrays, between.get(row[0], none), *row) for row in rows.iter_rows()}


def _drops(measured: Measured) -> pl.DataFrame:
    repairs = measured.losses.select(FLOW, "offset_bytes", "frame", repaired_ns="time_ns").unique(
        [FLOW, "offset_bytes"], keep="first", maintain_order=True
    )
    return measured.holes.join(
        repairs, on=[FLOW, "offset_bytes"], maintain_order="left"
    ).with_columns(repair_s=(col("repaired_ns") - col("time_ns")) / 1e9)
