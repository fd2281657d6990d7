"""The database as the report reads it."""

import json
import math
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from duckdb import DuckDBPyConnection

from flowfit.reports.words import ORIGIN_WORDS

Row = dict[str, Any]


#: Flows between the same ends that begin within a second of each other are one `occasion`. Each
#: vantage has a view of it, and views that agree in size to 5% are of the same transfers. The
#: same bounds choose the flows that get a page, in analysis/sketches.py.
_RANKED = """create temp table ranked as
with carrying as (
    select flows.*, coalesce(origin, 'field') as origin,
        flow_id in (select flow_id from segments) as is_drawn
    from flows left join inputs on path = flows.capture where unique_bytes > 0
), sized as (
    select *, row_number() over (order by unique_bytes desc, is_primary desc, first_time_ns,
        src_port, last_time_ns, is_drawn desc, flow_id) as rank
    from carrying
), starts as (
    select rank, vantage, unique_bytes, row_number() over by_ends as place,
        coalesce(first_time_ns - lag(first_time_ns) over same_ends >= 1e9, true) as is_new
    from (from sized where is_primary) semi join (
        select src_ip, src_port, dst_ip, dst_port from sized
        group by all having min(vantage) != max(vantage)
    ) using (src_ip, src_port, dst_ip, dst_port) window
        by_ends as (order by src_ip, src_port, dst_ip, dst_port, first_time_ns, rank),
        same_ends as (partition by src_ip, src_port, dst_ip, dst_port order by first_time_ns, rank)
), occasions as (
    select *, sum(is_new::int) over (order by place) as occasion from starts
), views as (
    select occasion, vantage, min(rank) as best, sum(unique_bytes) as bytes
    from occasions group by all
), copies as (
    select rank from occasions semi join (
        from views own semi join views other on own.occasion = other.occasion
            and other.best < own.best
            and abs(own.bytes - other.bytes) <= 0.05 * greatest(own.bytes, other.bytes)
    ) using (occasion, vantage)
)
select *, not is_primary or rank in (from copies) as is_copy from sized"""


def _known(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass
class Source:
    connection: DuckDBPyConnection
    #: Where the figures go.
    figures: Path

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        """A value that is not a finite number is unknown, and comes as None, as NULL does."""
        result = self.connection.execute(sql, parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, map(_known, row), strict=True)) for row in result.fetchall()]

    def row(self, sql: str, *parameters: object) -> Row:
        return self.rows(sql, *parameters)[0]

    def frame(self, sql: str, *parameters: object) -> pd.DataFrame:
        return self.connection.execute(sql, parameters).df()

    def count(self, table: str) -> int:
        return int(self.row(f"select count(*) as n from {table}")["n"])

    @cached_property
    def meta(self) -> Row:
        return self.row("from meta")

    @cached_property
    def config(self) -> Any:
        return json.loads(self.meta["config"])

    def name_of(self, path: str) -> str:
        """An input's path without the folders that all share, and its origin if it has one."""
        name = path.removeprefix(self._shared_folder).lstrip("/")
        origin = self._origins.get(path)
        return f"{name} ({ORIGIN_WORDS[origin]})" if origin else name

    def origin_of(self, path: str) -> str:
        return self._origins.get(path) or "field"

    @cached_property
    def ranked(self) -> str:
        """The name of a table of the flows with data, with their `origin` and `rank` in size.

        The report knows a flow by its rank. Of identical copies, the one that was drawn is first.
        A flow `is_copy` if it is not `is_primary`, or if one of a better rank is the same transfer,
        captured at another place.
        """
        self.connection.execute(_RANKED)
        return "ranked"

    @property
    def limit_totals(self) -> str:
        """As the view of that name, but with each transfer once."""
        return f"""(
            select origin, limited_by, count(*) as flows, sum(unique_bytes)::bigint as unique_bytes,
                sum(unique_bytes) / sum(sum(unique_bytes)) over (partition by origin) as share
            from {self.ranked} where not is_copy group by origin, limited_by
        )"""

    @cached_property
    def _origins(self) -> dict[str, str | None]:
        rows = self.rows("select path, origin from inputs where status != 'ignored'")
        return {row["path"]: row["origin"] for row in rows}

    @cached_property
    def _shared_folder(self) -> str:
        folders = {os.path.dirname(path) for path in self._origins}  # noqa: PTH120
        # A URL or a pseudonym is not absolute, and shares no folder with a path.
        is_local = all(folder.startswith("/") for folder in folders)
        return os.path.commonpath(list(folders)) if folders and is_local else ""
