"""Declares the schema's tables, views and macros in a database, with their comments."""

import duckdb
from duckdb import DuckDBPyConnection

from flowfit.analysis.schema import TABLES, Table, views
from flowfit.base.results import OFFLINE


def empty_database() -> DuckDBPyConnection:
    """In memory."""
    connection = duckdb.connect(config=OFFLINE)
    for table in TABLES.values():
        create_table(connection, table)
    create_views(connection)
    return connection


def create_table(connection: DuckDBPyConnection, table: Table) -> None:
    columns = ", ".join(f'"{column.name}" {column.sql_type}' for column in table.columns)
    statements = [
        f"create table {table.name} ({columns})",
        _comment(f"table {table.name}", table.comment),
        *(_comment(f'column {table.name}."{c.name}"', c.comment) for c in table.columns),
    ]
    connection.execute(";".join(statements))


def create_views(connection: DuckDBPyConnection) -> None:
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
    connection.execute(";".join([*statements, *map(_macro, views.ON_TABLES)]))


def columns_of(view: views.View) -> list[tuple[str, str, str]]:
    """Each column's name, expression and comment."""

    def inherited(path: str) -> tuple[str, str, str]:
        table, name = path.split(".")
        return name, path, next(c.comment for c in TABLES[table].columns if c.name == name)

    return [inherited(column) if isinstance(column, str) else column for column in view.columns]


def _macro(macro: views.Macro) -> str:
    table = "table" if macro.gives_table else ""
    comment = _comment(f"macro {table} {macro.name}", f"`{macro.call}`: {macro.comment}")
    return f"create macro {macro.call} as {table} {macro.sql};{comment}"


def _comment(subject: str, text: str) -> str:
    return f"comment on {subject} is '" + text.replace("'", "''") + "'"
