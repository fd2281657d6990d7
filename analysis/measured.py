"""The engine's tables, as the diagnosis and the fits read them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import polars as pl
from polars import col

FLOW, CONNECTION = "flow_id", "connection_id"
_EVENT_COLUMNS = [FLOW, "frame", "time_ns", "kind", "lateness_s", "dupthresh_needed"]
#: A flow takes about as much memory as four rounds.
FLOWS_A_PART, ROUNDS_A_FLOW = 300_000, 4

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
    rounds: pl.DataFrame
    reductions: pl.DataFrame
    losses: pl.DataFrame
    #: Only the late packets and the spurious retransmissions.
    events: pl.DataFrame
    connections: pl.DataFrame
    #: The rest are internal, and engine/src/tables/evidence.rs describes them.
    intervals: pl.DataFrame
    waits: pl.DataFrame
    stalls: pl.DataFrame
    holes: pl.DataFrame
    spacings: pl.DataFrame

    @classmethod
    def in_parts(cls, files_of: FilesOf, flows_each: int = FLOWS_A_PART) -> Iterator["Measured"]:
        """So many flows at a time that memory does not follow their number. Those between the same
        two hosts stay together, since they are judged together."""
        flows, rounds = (
            scan(files_of, table).select(pl.len()).collect().item() for table in ("flows", "rounds")
        )
        count = 1 + (flows + rounds // ROUNDS_A_FLOW) // flows_each
        if count == 1:
            yield cls.read(files_of)
            return
        # In the order of their hosts and then of time, few neighbours are parted.
        order = ("capture", "client_ip", "server_ip", "start_time_ns", CONNECTION)
        ids = scan(files_of, "connections").sort(order).select(CONNECTION).collect().to_series()
        size = -(-len(ids) // count)
        for start in range(0, len(ids), size):
            yield cls.read(files_of, ids.slice(start, size))

    @classmethod
    def read(cls, files_of: FilesOf, connection_ids: pl.Series | None = None) -> "Measured":
        def read(table: str) -> pl.DataFrame:
            rows = scan(files_of, table)
            key = CONNECTION if table == "connections" else FLOW
            if connection_ids is not None:
                rows = rows.filter(connection_of(key).is_in(connection_ids.implode()))
            if table == "events":
                is_wanted = col("kind").is_in(["reordered", "spurious_retransmission"])
                rows = rows.filter(is_wanted).select(_EVENT_COLUMNS)
            # In one order and one piece, so that sums do not depend on how files divide the rows.
            return rows.sort(key, maintain_order=True).collect().rechunk()

        return cls(*(read(table.name) for table in fields(cls)))
