"""Measures a simulated flow as a user would: from its captures, with the analyser."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from flowfit import _engine
from flowfit.analysis.studies._simulated import Floats, Keys
from flowfit.base import files
from flowfit.collectors import simulator
from flowfit.collectors.scenario import Scenario


@dataclass(frozen=True)
class Captured:
    """One bulk flow. Each table has the column `s`, in seconds since its first packet."""

    warmup_s: float
    mss: int
    #: `s` is a round's end.
    rounds: pl.DataFrame
    reductions: pl.DataFrame
    #: Data packets as they left the sender, if they were asked for.
    packets: pl.DataFrame | None
    #: At the receiver, if it was asked for.
    reorder_ratio: float | None

    @property
    def max_cwnds(self) -> Floats:
        return self._settled(self.reductions, "cwnd_before_segments")

    def delivered(self, times_s: Floats) -> Floats:
        """The packets delivered until each time."""
        totals = self.rounds["delivered_bytes"].cum_sum() / self.mss
        return np.asarray(np.interp(times_s, [0, *self.rounds["s"]], [0, *totals]))

    def rates(self, edges_s: ArrayLike) -> Floats:
        """The packets delivered a second, between each time and the next."""
        edges = np.asarray(edges_s, dtype=float)
        return np.asarray(np.diff(self.delivered(edges)) / np.diff(edges))

    def _settled(self, table: pl.DataFrame, column: str) -> Floats:
        return table.filter(pl.col("s") >= self.warmup_s)[column].drop_nulls().to_numpy()


def capture(keys: Keys, seed: int, *, packets: bool = False, receiver: bool = False) -> Captured:
    scenario = Scenario.of(keys)
    with tempfile.TemporaryDirectory(prefix="flowfit-") as scratch:
        folder = Path(scratch)
        simulator.write_tables([simulator.Run(scenario, seed)], folder, "captures")
        sender = _Analysis(folder / "sender.pcap", packets)
        far_end = _Analysis(folder / "receiver.pcap").flow if receiver else {}
        sent = (
            sender.read("packets", "time_ns").filter(pl.col("payload_bytes") > 0)
            if packets
            else None
        )
        return Captured(
            warmup_s=scenario.warmup_s,
            mss=sender.flow["mss"],
            rounds=sender.read("rounds", "end_time_ns"),
            reductions=sender.read("reductions", "time_ns"),
            packets=sent,
            reorder_ratio=far_end.get("reorder_ratio"),
        )


class _Analysis:
    """What `flowfit extract` makes of a capture, for its largest flow."""

    def __init__(self, path: Path, packets: bool = False) -> None:
        self.folder = path.with_suffix("")
        self.folder.mkdir()
        _engine.extract([(path.name, path)], self.folder, packets, False, lambda _: None)
        self.flow = self._table("flows").sort("payload_bytes").row(-1, named=True)

    def read(self, table: str, time_column: str) -> pl.DataFrame:
        since = (pl.col(time_column) - self.flow["first_time_ns"]) / 1e9
        rows = self._table(table).filter(flow_id=self.flow["flow_id"])
        return rows.with_columns(s=since).sort("s")

    def _table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(files.table_file(self.folder, name).read_bytes())
