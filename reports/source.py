"""The database as the report reads it."""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import pandas as pd
from duckdb import DuckDBPyConnection

from flowfit.reports import attention
from flowfit.reports.words import ORIGIN_WORDS, origins_among

Row = dict[str, Any]


#: The primary views come first, by the time that their connections lost.
_RANKED = f"""create or replace temp table ranked as
with carrying as (
    select flows.*, coalesce(inputs.origin, 'field') as origin, lost_s,
        flow_id in (select flow_id from segments) as is_drawn
    from flows left join inputs on path = flows.capture left join time_lost using (flow_id)
    where flows.unique_bytes > 0
)
select *, row_number() over (order by is_primary desc, lost_s desc nulls last, {attention.ORDER})
    as rank
from carrying"""


def _known(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass
class Source:
    connection: DuckDBPyConnection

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

    def short_path(self, path: str) -> str:
        """An input's path without the folders that all share."""
        folder = self._shared_folder
        return path if folder == "/" else path.removeprefix(folder).lstrip("/")

    def name_of(self, path: str) -> str:
        """That, and its origin if it has one."""
        name, origin = self.short_path(path), self._origins.get(path)
        return f"{name} ({ORIGIN_WORDS[origin]})" if origin else name

    def mark(self, origin: str) -> str:
        """What follows a name in a table or figure that has data of several origins."""
        return f" ({origin})" * (len(self.origins) > 1)

    def origin_of(self, path: str) -> str:
        return self._origins.get(path) or "field"

    @cached_property
    def ranked(self) -> str:
        """The name of a table of the flows with data, with their `origin`, `lost_s` and `rank`.

        The report knows a flow by its rank.
        """
        self.keep("time_lost")
        self.connection.execute(_RANKED)
        return "ranked"

    def keep(self, *views: str) -> None:
        """Computes each once. The copy then stands in for it, also in other views."""
        for view in views:
            self.connection.execute(f"create temp table if not exists {view} as from {view}")

    @cached_property
    def origins(self) -> list[str]:
        """Those of the flows with data, with the most real first."""
        rows = self.rows(f"select distinct origin from {self.ranked}")
        return origins_among(row["origin"] for row in rows)

    @cached_property
    def causes(self) -> list[Row]:
        """The rows of `attention.CAUSES`, which the summary leads with."""
        return self.rows(attention.CAUSES)

    def remedies(self, flow_ids: Sequence[int]) -> dict[int, list[Row]]:
        """Each flow's in their order, or else those of its connection's other direction."""
        rows = self.rows(
            """select wanted, remedies.* from (select unnest(?::bigint[]) as wanted)
                join remedies on wanted // 2 = flow_id // 2
            qualify rank() over (partition by wanted order by flow_id != wanted) = 1
            order by wanted, rank""",
            list(flow_ids),
        )
        return {key: list(own) for key, own in groupby(rows, lambda row: row["wanted"])}

    def paths_of(self, capture: str) -> list[str]:
        """Its file, or those of a rotated capture."""
        return self._paths.get(capture, [capture])

    @cached_property
    def _paths(self) -> dict[str, list[str]]:
        rows = self.rows(
            """select read_as, list(path order by frames_before) as paths from inputs
            where read_as is not null group by read_as having count(*) > 1"""
        )
        return {row["read_as"]: row["paths"] for row in rows}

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
