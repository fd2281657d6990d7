"""Reads some flows' packets again for a database that is open, to draw them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from duckdb import DuckDBPyConnection

from flowfit.analysis import extraction, sketches
from flowfit.base.errors import FlowfitError
from flowfit.collectors.files import Stored


def segments(database: DuckDBPyConnection, flow_ids: Sequence[int]) -> pl.DataFrame:
    """Their rows of that table. A capture that is gone or has another size gives none."""

    def rows(table: str) -> pl.LazyFrame:
        key = "connection_id" if table == "time_spent" else "flow_id"
        own = f"from {table} where list_contains(?::bigint[], {key} // 2)"
        return pl.DataFrame(database.sql(own, params=[[each // 2 for each in flow_ids]])).lazy()

    @contextmanager
    def files_of(capture: str) -> Iterator[list[Stored]]:
        known = database.execute(
            """select path, size_bytes from inputs
            where read_as = ? and status in ('ok', 'partial') order by frames_before""",
            [capture],
        ).fetchall()
        try:
            found = [extraction.located(Path(path)) for path, _ in known]
        except (FlowfitError, OSError):
            found = []
        is_same = [each.size_bytes for each in found] == [size for _, size in known]
        yield [each.stored for each in found] if is_same else []

    unsorted = database.sql("select capture from captures where sorted_by_time").fetchall()
    flows = sketches.chosen(rows("flows"), rows("time_spent"), flow_ids)
    return sketches.segments(flows, rows("events"), files_of, {name for (name,) in unsorted})
