"""What a notebook lays over a database that it cannot change: frames, a subset, and models.

Each is a temporary table or view of one cursor. It hides the table of its name there, also from the
views and macros that are built on that.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl
from duckdb import DuckDBPyConnection

from flowfit.analysis.database import catalog
from flowfit.analysis.schema import TABLES
from flowfit.base import results

#: What was computed for whole groups does not hold for a part of them. In these tables, such
#: rows have a `label`.
_OF_GROUPS = ("groups", "differences", "group_flows", "fits")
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
            kept = "true" if self.chosen is None else _in_subset(name)
            rows = f"from {_quoted(stored)}.main.{name} where {kept}"
            if name in self.added:
                with catalog.reading(cursor, self.added[name]) as more:
                    both = f"{rows} union all by name from {more} where {kept}"
                    cursor.execute(f"create temp table {name} as {both}")
            elif kept != "true":
                cursor.execute(f"create temp view {name} as {rows}")
        if "predictions" in self.added:
            cursor.execute(catalog.RANK_MODELS)
        return cursor


def put(cursor: DuckDBPyConnection, name: str, frame: Any) -> None:
    with catalog.reading(cursor, frame) as source:
        cursor.execute(f"create or replace temp table {_quoted(name)} as from {source}")


def _in_subset(table: str) -> str:
    kept = catalog.only(table, _CHOSEN)
    return f"{kept} and label is null" if table in _OF_GROUPS else kept


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
