"""The connections whose time cannot be divided among causes, since `flows.obstacle` is set."""

import polars as pl
from polars import col

from flowfit.analysis.measured import CONNECTION, FLOW, Measured

_EVIDENCE = {
    "no_timestamps": "The capture has no timestamps, so it does not show what took time.",
    "out_of_order": "The capture's records are far out of time order, and were not sorted.",
    "too_large": "More data was missing or in flight at once than flowfit can track.",
}
_DOUBTS = {
    "no_timestamps": "Save the capture as pcap, or as pcapng with enhanced packet blocks.",
    "out_of_order": "Give the capture as a file and not through a pipe, or sort it with"
    " `reordercap`.",
    "too_large": "If the capture dropped packets, a shorter snap length may help.",
}


def among(measured: Measured) -> pl.DataFrame:
    """Those connections, each with its `obstacle`."""
    flows = measured.flows.filter(col("obstacle").is_not_null())
    obstacles = flows.group_by(CONNECTION).agg(col("obstacle").min())
    return measured.connections.join(obstacles, on=CONNECTION, maintain_order="left")


def judged(connections: pl.DataFrame, measured: Measured) -> dict[str, pl.DataFrame]:
    """Their rows of `time_spent`, and their flows' `verdicts`."""
    unknown, obstacle = pl.lit("unknown"), col("obstacle")
    evidence = obstacle.replace_strict(_EVIDENCE, return_dtype=pl.String)
    flows = measured.flows.filter(col("unique_bytes") > 0).select(FLOW, CONNECTION)
    return {
        "verdicts": flows.join(connections, on=CONNECTION, maintain_order="left").select(
            FLOW, root_cause=unknown, limited_by=unknown, limit_evidence=evidence
        ),
        "time_spent": connections.filter(col("duration_s") > 0).select(
            CONNECTION,
            "duration_s",
            cause=unknown,
            share=pl.lit(1.0),
            is_root_cause=True,
            evidence=evidence,
            confidence=pl.lit("uncertain"),
            doubt=obstacle.replace_strict(_DOUBTS, return_dtype=pl.String),
        ),
    }
