"""The findings of a few captures as `flowfit explain` shows them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl
from polars import col

from flowfit.analysis import sampling, store
from flowfit.analysis.examination import Examination
from flowfit.analysis.findings import Findings
from flowfit.analysis.joined import LEG
from flowfit.analysis.measured import CONNECTION, FLOW, connection_of

Row = dict[str, Any]

#: So many of a leg's lost packets are named.
FIRST_LOST = 3


def of_capture(
    examined: Examination,
) -> tuple[dict[str, int], int, dict[str, float], list[Row], int, int, tuple[int, float] | None]:
    """Its connections by outcome, its data, the time by cause, the failures by server, the data
    that was missed with a whole direction, the connections with several views, and the size and
    margin of the sample that the times are from."""
    listing, tables = examined.listing, examined.findings.tables
    connections, copies = listing.counted, listing.flows.filter(~col("is_primary"))
    if examined.drawn is None:
        with_data = connections.filter(col("exchanges") > 0)
        spent = tables["time_spent"].join(with_data, on=CONNECTION, how="semi")
        times_s, sample = dict(spent.group_by("cause").agg(col("duration_s").sum()).rows()), None
    else:
        times_s, margin = sampling.estimate(examined.drawn, tables["time_spent"])
        sample = (len(examined.drawn), margin)
    has_failed = col("outcome").is_in(["refused", "unanswered"]) | (col("stalled_s") > 0)
    failures = (
        connections.filter(has_failed)
        .group_by("capture", "server_ip", "server_port", "outcome")
        .agg(col("first_frame").min(), col("duration_s", "stalled_s").max(), count=pl.len())
        .sort("stalled_s", "count", -col("first_frame"), "capture", descending=True)
    )
    return (
        dict(connections.group_by("outcome").len().rows()),
        int(listing.flows.filter("is_primary")["unique_bytes"].sum()),
        dict(sorted(times_s.items())),
        failures.to_dicts(),
        int(tables["captures"]["unseen_bytes"].sum()),
        copies.select(connection_of("transfer_id")).n_unique(),
        sample,
    )


def gaps(tables: Mapping[str, pl.DataFrame]) -> Iterator[tuple[Row, dict[str, int], list[Row]]]:
    """Each capture's row, its bytes by protocol, and its UDP conversations."""
    for path in tables["captures"]["capture"]:
        row, protocols, conversations = (
            tables[name].filter(capture=path) for name in ("captures", "protocols", "conversations")
        )
        sizes = dict(protocols.select("protocol", "wire_bytes").rows())
        yield row.row(0, named=True), sizes, conversations.to_dicts()


def route(findings: Findings, transfer_id: int) -> tuple[list[Row], list[Row], list[Row]]:
    """A transfer's rows of `flows`, and both its directions' rows of `legs` and `leg_elements`.
    Each leg has its `first_lost_frames`."""
    tables = findings.tables
    views = tables["flows"].filter(transfer_id=transfer_id)
    is_own = connection_of(LEG[0]).is_in(views[CONNECTION].implode())
    lost = tables["leg_losses"].filter(is_own, col("kind") != "ack")
    frames = lost.group_by(LEG).agg(first_lost_frames=col("frame").unique().sort().head(FIRST_LOST))
    legs = tables["legs"].filter(is_own).join(frames, on=LEG, how="left", maintain_order="left")
    return views.to_dicts(), legs.to_dicts(), tables["leg_elements"].filter(is_own).to_dicts()


def by_time_lost(findings: Findings, flows: pl.DataFrame) -> list[int]:
    """The diagnosed connections of these flows. The time for which a client was idle is not
    lost."""
    flows = flows.join(findings.profiles, on=FLOW, how="semi")
    lost = (
        findings.tables["time_spent"]
        .group_by(CONNECTION)
        .agg(lost_s=col("duration_s").filter(col("cause") != "client_time").sum())
    )
    connections = findings.tables["connections"].join(flows, on=CONNECTION, how="semi")
    ranked = connections.join(lost, on=CONNECTION, how="left").sort(
        -col("lost_s").fill_null(0), "first_frame", "capture"
    )
    return ranked[CONNECTION].to_list()


def of_connection(findings: Findings, connection_id: int) -> Row:
    """Its row, with its rows of `time_spent`, and as `tor_relay` any of `tor_connections`."""
    (row,) = findings.tables["connections"].filter(connection_id=connection_id).to_dicts()
    spent = findings.tables["time_spent"].filter(connection_id=connection_id).drop(CONNECTION)
    relays = findings.tables.get("tor_connections", store.frame("tor_connections", []))
    relay = relays.filter(connection_id=connection_id).drop(CONNECTION)
    return row | {"time_spent": spent.to_dicts(), "tor_relay": relay.to_dicts()}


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
