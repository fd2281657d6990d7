"""The engine's tables, as the diagnosis and the fits read them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import polars as pl
from polars import col

FLOW, CONNECTION = "flow_id", "connection_id"
_EVENT_COLUMNS = [FLOW, "frame", "time_ns", "kind", "lateness_s", "dupthresh_needed"]
#: Of a flow's rounds and of its late packets, the fits take no more than the first so many. A
#: round costs them 700 bytes, and a day of small exchanges has millions.
MOST_OF_A_FLOW = 200_000
#: What is not needed of the flows that are only the surroundings of others.
_DETAILS = ("rounds", "events", "waits", "stalls")

FilesOf = Callable[[str], Sequence[Path]]


def scan(files_of: FilesOf, table: str) -> pl.LazyFrame:
    return pl.scan_parquet(list(files_of(table)), glob=False)


def connection_of(flow: str) -> pl.Expr:
    """A connection's id is even, and its flows have that id and the next."""
    return (col(flow) // 2 * 2).alias(CONNECTION)


@dataclass(frozen=True)
class Measured:
    """Each is sorted by its flow or connection."""

    flows: pl.DataFrame
    #: Each flow's first `MOST_OF_A_FLOW`.
    rounds: pl.DataFrame
    reductions: pl.DataFrame
    losses: pl.DataFrame
    #: The spurious retransmissions, and each flow's first `MOST_OF_A_FLOW` late packets.
    events: pl.DataFrame
    connections: pl.DataFrame
    #: The rest are internal, and engine/src/tables/evidence.rs describes them.
    intervals: pl.DataFrame
    phases: pl.DataFrame
    waits: pl.DataFrame
    stalls: pl.DataFrame
    #: Only those that were losses.
    holes: pl.DataFrame
    spacings: pl.DataFrame

    @classmethod
    def read(
        cls, files_of: FilesOf, connection_ids: pl.Series | None = None, in_detail: bool = True
    ) -> "Measured":
        """Unless it is `in_detail`, it has only what shows the flows' paths."""

        def rows(table: str) -> pl.LazyFrame:
            every, key = scan(files_of, table), _key(table)
            if table in _DETAILS and not in_detail:
                return every.clear()
            if connection_ids is None:
                return every
            return every.filter(connection_of(key).is_in(connection_ids.implode()))

        tables = {table.name: rows(table.name) for table in fields(cls)}
        flows = _collected(tables["flows"], FLOW)
        is_late, events = col("kind") == "reordered", tables["events"].select(_EVENT_COLUMNS)
        events = events.filter(is_late | (col("kind") == "spurious_retransmission"))
        # The count is unknown for a flow that had more holes than the engine keeps.
        many_late = col("reordered_segments").fill_null(MOST_OF_A_FLOW + 1) > MOST_OF_A_FLOW
        tables["events"] = _firsts(events, flows.filter(many_late)[FLOW], is_late)
        # A round has at least one packet.
        if (flows["data_packets"] > MOST_OF_A_FLOW).any():
            long = counts(tables["rounds"]).filter(col("len") > MOST_OF_A_FLOW)
            tables["rounds"] = _firsts(tables["rounds"], long[FLOW], pl.lit(True))
        tables["holes"] = tables["holes"].join(
            tables["losses"], on=[FLOW, "offset_bytes"], how="semi", maintain_order="left"
        )
        del tables["flows"]
        return cls(flows, *(_collected(each, _key(name)) for name, each in tables.items()))


def counts(rows: pl.LazyFrame) -> pl.DataFrame:
    """Each flow's number of rows, as `len`."""
    return rows.group_by(FLOW).len().collect(engine="streaming")


def _key(table: str) -> str:
    return CONNECTION if table == "connections" else FLOW


def _collected(rows: pl.LazyFrame, key: str) -> pl.DataFrame:
    """In one order and one piece, so that sums do not depend on how files divide the rows."""
    return rows.collect(engine="streaming").sort(key, maintain_order=True).rechunk()


def _firsts(rows: pl.LazyFrame, flow_ids: pl.Series, is_limited: pl.Expr) -> pl.LazyFrame:
    """Of these flows, only the first `MOST_OF_A_FLOW` of the rows that are limited."""
    starts = [rows.filter(is_limited, flow_id=each).head(MOST_OF_A_FLOW) for each in flow_ids]
    others = rows.filter(~(col(FLOW).is_in(flow_ids.implode()) & is_limited))
    return pl.concat([others, *starts]) if starts else rows
