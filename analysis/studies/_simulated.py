"""What the studies that simulate have in common."""

import tempfile
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowfit.base import files
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, simulate, write_tables

Key = TypeVar("Key", bound=Hashable)
Floats = NDArray[np.float64]
#: A scenario or a part of one, with the keys of docs/scenarios.md.
Keys = dict[str, Any]

#: IP and TCP, with no options.
HEADER_BYTES = 40
#: What ns-2 has turned on since the papers, as changes to the `classic` profile.
MODERN: Keys = {"initial_window_segments": 2, "limited_transmit": True, "min_rto_s": 0.2}


def link(rate_bps: float | None, delay_s: float, queue_packets: int = 1_000_000) -> Keys:
    return {"link": {"rate_bps": rate_bps, "delay_s": delay_s, "queue_packets": queue_packets}}


def classic_flow(packet_bytes: int, **changes: Any) -> Keys:
    """ns-2's Reno of the papers' time, with no limit from the receiver."""
    sizes = {"mss": packet_bytes - HEADER_BYTES, "receive_window_bytes": 100_000_000}
    return {"profile": "classic", **sizes, **changes}


@dataclass(frozen=True)
class Outcome:
    """The runs of one scenario. Each method gives a value for each seed."""

    transfers: pl.DataFrame
    elements: pl.DataFrame

    def of_flows(self, total: pl.Expr) -> Floats:
        return _by_seed(self.transfers, total)

    def of_gateway(self, column: str) -> Floats:
        return _by_seed(self.elements.filter(kind="gateway"), pl.col(column).sum())


def sweep(scenarios: Mapping[Key, Keys], seeds: Iterable[int]) -> dict[Key, Outcome]:
    """Run each scenario with each seed, without captures."""
    truth = simulate(scenarios.values(), seeds)
    return {
        key: Outcome(truth.transfers.filter(case=case), truth.elements.filter(case=case))
        for case, key in enumerate(scenarios)
    }


def fates(scenario: Keys, seed: int) -> pl.DataFrame:
    """What became of each packet of one run. Only a run with captures records that."""
    with tempfile.TemporaryDirectory(prefix="flowfit-") as scratch:
        write_tables([Run(Scenario.of(scenario), seed)], Path(scratch), "captures")
        return pl.read_parquet(files.table_file(Path(scratch), "fates").read_bytes())


def _by_seed(rows: pl.DataFrame, total: pl.Expr) -> Floats:
    totals = rows.group_by("seed").agg(total.cast(pl.Float64).alias("total")).sort("seed")
    return totals["total"].to_numpy()
