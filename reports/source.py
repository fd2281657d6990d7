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


#: The primary views come first, by size.
_RANKED = """create temp table ranked as
with carrying as (
    select flows.*, coalesce(origin, 'field') as origin,
        flow_id in (select flow_id from segments) as is_drawn
    from flows left join inputs on path = flows.capture where unique_bytes > 0
)
select *, row_number() over (order by is_primary desc, unique_bytes desc, first_time_ns, src_port,
    last_time_ns, is_drawn desc, flow_id) as rank
from carrying"""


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

        The report knows a flow by its rank.
        """
        self.connection.execute(_RANKED)
        return "ranked"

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
