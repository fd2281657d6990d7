"""Joins the measurements to the models: docs/diagnosis.md has the methods.

What can be estimated for all flows at once is added to their rows, column by column. Such a row is
the flow's profile, from which the models that take one flow at a time make the tables.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
from polars import col

from flowfit.analysis import BULK_MIN_BYTES, extraction, store
from flowfit.analysis.fitting import (
    evidence,
    fits,
    history,
    limits,
    loss,
    mix,
    path,
    policer,
    predictions,
    remedies,
    sender,
    transfer,
)
from flowfit.analysis.fitting.history import FLOW, Measured

__all__ = ["Findings", "Measured", "examine", "examine_capture"]


@dataclass(frozen=True)
class Findings:
    #: The flows that sent data.
    profiles: pl.DataFrame
    #: By name, with `flows` and `rounds` as the database has them.
    tables: dict[str, pl.DataFrame]
    #: For one capture, its `inputs.origin`, and its message if it is damaged.
    origin: str | None = None
    warning: str | None = None


def examine(measured: Measured, bulk_min_bytes: int = BULK_MIN_BYTES) -> Findings:
    rounds = history.rounds_of(measured)
    cuts = history.cuts_of(measured, rounds)
    flows = measured.flows.filter(col("unique_bytes") > 0).with_columns(
        is_bulk=col("unique_bytes") >= bulk_min_bytes,
        rtt_s=pl.coalesce("rtt_median_s", "rtt_min_s"),
    )
    flows = path.capacity(flows, rounds, cuts)
    rounds = path.with_fullness(flows, rounds)
    real_cuts = path.real_cuts(rounds, cuts)
    flows = policer.bucket(path.congestion(flows, real_cuts), rounds, real_cuts)
    flows = path.clamp(flows, rounds)
    flows = path.buffer(sender.sawtooth(flows, rounds, cuts))
    rounds = limits.of_rounds(flows, rounds, cuts)
    shares = limits.shares(rounds)
    flows = limits.of_flows(flows, shares)
    flows = loss.process(flows, measured.losses)
    flows = mix.delays(flows, rounds, cuts, measured.events)
    flows = transfer.progress(flows, rounds)
    profiles = predictions.halves(flows, rounds, cuts).fill_nan(None).sort(FLOW)

    bulk = profiles.filter("is_bulk").to_dicts()
    said = [evidence.of(flow) for flow in profiles.select(evidence.COLUMNS).iter_rows(named=True)]
    profiles = profiles.with_columns(limit_evidence=pl.Series(said, dtype=pl.String))
    verdicts = profiles.select(FLOW, "limited_by", "congestion_control", "limit_evidence")
    every_flow = measured.flows.with_columns(limit_evidence=pl.lit(None, pl.String))
    tables = {
        "flows": every_flow.update(verdicts, on=FLOW),
        "rounds": rounds,
        "limits": shares,
        "fits": store.frame("fits", (row for flow in bulk for row in fits.of(flow))),
        "predictions": store.frame("predictions", (r for f in bulk for r in predictions.of(f))),
        "remedies": store.frame("remedies", (row for flow in bulk for row in remedies.of(flow))),
    }
    return Findings(profiles, {name: t.select(*store.types_of(name)) for name, t in tables.items()})


def examine_capture(capture: Path, bulk_min_bytes: int = BULK_MIN_BYTES) -> Findings:
    with extraction.extracted(capture) as tables:
        measured = Measured.read(tables.files_of)
        origin = pl.read_parquet(tables.file_of("inputs"), glob=False)["origin"][0]
    return replace(examine(measured, bulk_min_bytes), origin=origin, warning=tables.damage)
