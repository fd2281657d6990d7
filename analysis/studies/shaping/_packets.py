"""Simulated flows' rates over time, from the fate of each packet."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from flowfit.analysis.studies._simulated import HEADER_BYTES, Floats, Keys, fates


@dataclass(frozen=True)
class Packets:
    """One run's data packets. Each method gives KB/s of payload, with a row for each flow and a
    column for the span between each time and the next."""

    fates: pl.DataFrame

    @classmethod
    def of(cls, scenario: Keys, seed: int) -> "Packets":
        return cls(fates(scenario, seed).filter(kind="data"))

    def sent(self, edges_s: ArrayLike) -> Floats:
        """As they left the senders, with retransmissions."""
        return _rates(self.fates, "sent_time_ns", edges_s)

    def goodput(self, edges_s: ArrayLike) -> Floats:
        """As they first reached the receivers."""
        arrived = self.fates.filter(fate="delivered").sort("end_time_ns")
        return _rates(
            arrived.unique(["flow", "offset_bytes"], keep="first"), "end_time_ns", edges_s
        )


def _rates(packets: pl.DataFrame, time_column: str, edges_s: ArrayLike) -> Floats:
    edges = np.asarray(edges_s, dtype=float)
    sizes = [
        np.histogram(flow[time_column] / 1e9, edges, weights=flow["ip_bytes"] - HEADER_BYTES)[0]
        for flow in packets.sort("flow").partition_by("flow")
    ]
    return np.asarray(np.array(sizes) / np.diff(edges) / 1000)
