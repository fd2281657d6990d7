"""One capture's findings as `flowfit explain` shows them."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from polars import col

from flowfit.analysis.findings import Findings
from flowfit.analysis.measured import CONNECTION, FLOW

Row = dict[str, Any]


def of_capture(findings: Findings) -> tuple[dict[str, int], int, dict[str, float], list[Row], int]:
    """Its connections by outcome, its data, the time by cause, the failures by server, and the
    data that it missed with a whole direction."""
    copies = findings.tables["flows"].filter(~col("is_primary"))
    connections = findings.tables["connections"].join(copies, on=CONNECTION, how="anti")
    with_data = connections.filter(col("exchanges") > 0)
    spent = findings.tables["time_spent"].join(with_data, on=CONNECTION, how="semi")
    has_failed = col("outcome").is_in(["refused", "unanswered"]) | (col("stalled_s") > 0)
    failures = (
        connections.filter(has_failed)
        .group_by("server_ip", "server_port", "outcome")
        .agg(col("first_frame").min(), col("duration_s", "stalled_s").max(), count=pl.len())
        .sort("stalled_s", "count", -col("first_frame"), descending=True)
    )
    return (
        dict(connections.group_by("outcome").len().rows()),
        int(findings.profiles.filter("is_primary")["unique_bytes"].sum()),
        dict(spent.group_by("cause").agg(col("duration_s").sum()).sort("cause").rows()),
        failures.to_dicts(),
        int(findings.tables["captures"]["unseen_bytes"].sum()),
    )


def gaps(findings: Findings) -> tuple[Row, dict[str, int], list[Row]]:
    """Its row of `captures`, its bytes by protocol, and its UDP conversations."""
    tables = findings.tables
    return (
        tables["captures"].row(0, named=True),
        dict(tables["protocols"].select("protocol", "wire_bytes").rows()),
        tables["conversations"].to_dicts(),
    )


def by_time_lost(findings: Findings, flows: pl.DataFrame) -> list[int]:
    """The connections of these flows. The time for which a client was idle is not lost."""
    lost = (
        findings.tables["time_spent"]
        .group_by(CONNECTION)
        .agg(lost_s=col("duration_s").filter(col("cause") != "client_time").sum())
    )
    connections = findings.tables["connections"].join(flows, on=CONNECTION, how="semi")
    ranked = connections.join(lost, on=CONNECTION, how="left").sort(
        -col("lost_s").fill_null(0), "first_frame"
    )
    return ranked[CONNECTION].to_list()


def of_connection(findings: Findings, connection_id: int) -> Row:
    """Its row, with its rows of `time_spent` under that name."""
    (row,) = findings.tables["connections"].filter(connection_id=connection_id).to_dicts()
    spent = findings.tables["time_spent"].filter(connection_id=connection_id).drop(CONNECTION)
    return row | {"time_spent": spent.to_dicts()}


def meets(findings: Findings, flow_id: int, conditions: Sequence[str]) -> list[bool]:
    """For each SQL condition, whether it holds for the flow's row."""
    each = (pl.sql_expr(sql).fill_null(False).alias(sql) for sql in conditions)
    return list(findings.tables["flows"].filter(flow_id=flow_id).select(each).row(0))


def of_flow(findings: Findings, flow_id: int) -> Row:
    """Its row, with its rows of the other tables under their names."""

    def rows(table: str) -> list[Row]:
        return findings.tables[table].filter(flow_id=flow_id).drop(FLOW).to_dicts()

    others = {table: rows(table) for table in ("limits", "fits", "predictions", "remedies")}
    return {FLOW: flow_id, **rows("flows")[0], **others}
