"""Declares the schema's tables, views and macros in a database, with their comments."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
from duckdb import DuckDBPyConnection

from flowfit.analysis import store
from flowfit.analysis.schema import TABLES, Table, views
from flowfit.analysis.schema.columns import View
from flowfit.base import files
from flowfit.base.results import OFFLINE, SCHEMA_VERSION

_PASSING = "flowfit_frame"
#: Ranks each flow's models again, once the user's own are among them.
RANK_MODELS = """update predictions set rank = place from (
    select flow_id, model, row_number() over (
        partition by flow_id order by held_out_error, rank nulls last, model
    ) as place from predictions where held_out_error is not null
) ranked where ranked.flow_id = predictions.flow_id and ranked.model = predictions.model
    and rank is distinct from place"""


def empty_database(with_comments: bool = True) -> DuckDBPyConnection:
    """In memory. The comments take most of the time, and are of use only to people."""
    connection = duckdb.connect(config=OFFLINE)
    for table in TABLES.values():
        create_table(connection, table, with_comments)
    create_views(connection, with_comments)
    return connection


def meta(config: str) -> pl.DataFrame:
    """That table, for a config as JSON."""
    row = {"schema_version": SCHEMA_VERSION, "flowfit_version": version("flowfit")}
    return store.frame("meta", [row | {"config": config}])


def insert(connection: DuckDBPyConnection, tables: Mapping[str, Any]) -> None:
    """Adds polars frames to the tables of their names."""
    for name, rows in tables.items():
        with reading(connection, rows) as source:
            connection.execute(f"insert into {name} by name from {source}")


def pour(connection: DuckDBPyConnection, tables: Mapping[str, pl.LazyFrame], scratch: Path) -> None:
    """As `insert`, by way of files in a folder, for more rows than the memory should hold."""
    for name, rows in tables.items():
        store.write(rows, file := files.table_file(scratch, name))
        insert_parquet(connection, name, file)


def insert_parquet(connection: DuckDBPyConnection, table: str, file: Path) -> None:
    connection.execute(f"insert into {table} by name from read_parquet(?)", [str(file)])


@contextmanager
def reading(connection: DuckDBPyConnection, frame: Any) -> Iterator[str]:
    """A name under which a polars or pandas frame can be read once."""
    # Given a polars frame itself, DuckDB would need pyarrow.
    is_polars = isinstance(frame, pl.DataFrame)
    connection.register(_PASSING, frame.__arrow_c_stream__() if is_polars else frame)
    try:
        yield _PASSING
    finally:
        connection.unregister(_PASSING)


def only(table: str, connection_ids: str) -> str:
    """As `store.only`, as a condition in SQL. `connection_ids` names a table of them."""
    key = store.connection_key(table)
    return f"({key} is null or {key} // 2 * 2 in (from {connection_ids}))" if key else "true"


def create_table(connection: DuckDBPyConnection, table: Table, with_comments: bool = True) -> None:
    columns = ", ".join(f'"{column.name}" {column.sql_type}' for column in table.columns)
    statements = [
        f"create table {table.name} ({columns})",
        _comment(f"table {table.name}", table.comment),
        *(_comment(f'column {table.name}."{c.name}"', c.comment) for c in table.columns),
    ]
    _execute(connection, statements, with_comments)


def create_views(connection: DuckDBPyConnection, with_comments: bool = True) -> None:
    """With the macros. The tables must be there."""
    statements = list(map(_macro, views.SCALARS))
    for view in views.VIEWS:
        columns = columns_of(view)
        selected = ", ".join(f'{sql} as "{name}"' for name, sql, _ in columns)
        statements += [
            f"create view {view.name} as select {selected} from {view.source}",
            _comment(f"view {view.name}", view.comment),
            *(_comment(f'column {view.name}."{name}"', text) for name, _, text in columns),
        ]
    _execute(connection, [*statements, *map(_macro, views.ON_TABLES)], with_comments)


def columns_of(view: View) -> list[tuple[str, str, str]]:
    """Each column's name, expression and comment."""

    def inherited(path: str) -> tuple[str, str, str]:
        table, name = path.split(".")
        return name, path, next(c.comment for c in TABLES[table].columns if c.name == name)

    return [inherited(column) if isinstance(column, str) else column for column in view.columns]


def _execute(connection: DuckDBPyConnection, statements: list[str], with_comments: bool) -> None:
    kept = (each for each in statements if with_comments or not each.startswith("comment on"))
    connection.execute(";".join(kept))


def _macro(macro: views.Macro) -> str:
    table = "table" if macro.gives_table else ""
    comment = _comment(f"macro {table} {macro.name}", f"`{macro.call}`: {macro.comment}")
    return f"create macro {macro.call} as {table} {macro.sql};{comment}"


def _comment(subject: str, text: str) -> str:
    return f"comment on {subject} is '" + text.replace("'", "''") + "'"
