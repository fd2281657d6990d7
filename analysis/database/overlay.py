"""What a notebook lays over a database that it cannot change: frames, a subset, and models.

Each is a temporary table or view of one cursor. It hides the table of its name there, also from the
views and macros that are built on that.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl
from duckdb import DuckDBPyConnection

from flowfit.analysis import store
from flowfit.analysis.database import catalog
from flowfit.analysis.schema import TABLES
from flowfit.base import results

#: What was computed for whole groups does not hold for a part of them.
_OF_GROUPS = ("groups", "differences", "group_flows")
_CHOSEN = "flowfit_chosen"


@dataclass(frozen=True)
class Overlay:
    #: The user's, by their names.
    frames: Mapping[str, Any] = field(default_factory=dict)
    #: More rows for the database's tables.
    added: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    #: The `connection_id` of each that counts, unless all do.
    chosen: pl.DataFrame | None = None

    def adding(self, tables: Mapping[str, pl.DataFrame]) -> Self:
        return replace(
            self,
            added=dict(self.added)
            | {
                name: pl.concat([self.added.get(name, rows.clear()), rows])
                for name, rows in tables.items()
            },
        )

    def cursor(self, database: DuckDBPyConnection) -> DuckDBPyConnection:
        cursor = database.cursor()
        results.set_up(cursor)
        for name, frame in self.frames.items():
            put(cursor, name, frame)
        if self.chosen is not None:
            put(cursor, _CHOSEN, self.chosen)
        ((stored,),) = cursor.sql("select current_database()").fetchall()
        present = cursor.execute(
            "select table_name from duckdb_tables() where database_name = ?", [stored]
        ).fetchall()
        for name in TABLES.keys() & {name for (name,) in present}:
            where = "" if self.chosen is None else _only(name)
            rows = f"from {_quoted(stored)}.main.{name} {where}"
            if name in self.added:
                cursor.execute(f"create temp table {name} as {rows}")
                more = self.added[name]
                if self.chosen is not None:
                    more = store.only(more, name, self.chosen.to_series())
                catalog.insert(cursor, {name: more})
            elif where:
                cursor.execute(f"create temp view {name} as {rows}")
        if "predictions" in self.added:
            cursor.execute(catalog.RANK_MODELS)
        return cursor


def put(cursor: DuckDBPyConnection, name: str, frame: Any) -> None:
    with catalog.reading(cursor, frame) as source:
        cursor.execute(f"create or replace temp table {_quoted(name)} as from {source}")


def _only(table: str) -> str:
    if table == "fits":
        return f"where label is null and (flow_id is null or flow_id // 2 * 2 in (from {_CHOSEN}))"
    return "where false" if table in _OF_GROUPS else catalog.only(table, _CHOSEN)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
