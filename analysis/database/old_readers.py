"""Keeps the file readable by DuckDB 1.0, which the storage version alone does not.

If a list column has no element in a whole row group, later versions leave out a field that 1.0
requires, and it then cannot read the table. A deleted row stays in its row group, so such a table
gets rows whose lists have an element, and these are deleted again.
"""

from duckdb import DuckDBPyConnection

from flowfit.analysis.database import catalog
from flowfit.analysis.schema import TABLES, Table

#: DuckDB's vector size, which is the step in which a row group grows.
_ROWS_A_PLACEHOLDER = 2048


def pad_empty_lists(connection: DuckDBPyConnection) -> None:
    """For a complete database, outside a transaction. No query's answer changes."""
    # A checkpoint would otherwise merge small row groups, and leave out their deleted rows.
    connection.execute("checkpoint; set max_vacuum_tasks = 0")
    for table in TABLES.values():
        lists = [column.name for column in table.columns if column.sql_type.endswith("[]")]
        if lists and _lacks_elements(connection, table, lists):
            _rewrite(connection, table, lists)


def _lacks_elements(connection: DuckDBPyConnection, table: Table, lists: list[str]) -> bool:
    """A list's elements are stored as its child number 1."""
    return bool(
        connection.execute(
            """select row_group_id from pragma_storage_info(?) where list_contains(?, column_name)
            group by row_group_id, column_name
            having not bool_or(column_path = format('[{}, 1]', column_id) and count > 0)""",
            [table.name, lists],
        ).fetchall()
    )


def _rewrite(connection: DuckDBPyConnection, table: Table, lists: list[str]) -> None:
    """A placeholder copies the row before it, with lists of one NULL, which no real row has."""
    padded = ", ".join(f'[null] as "{name}"' for name in lists)
    connection.execute(
        f"""create temp table numbered as select rowid as place, * from {table.name};
        drop table {table.name}"""
    )
    catalog.create_table(connection, table)
    connection.execute(
        f"""insert into {table.name} select * exclude (place, is_placeholder) from (
            select *, false as is_placeholder from numbered
            union all
            select * replace ({padded}), true from numbered
            where place % {_ROWS_A_PLACEHOLDER - 1} = 0 or place = (select max(place) from numbered)
        ) order by place, is_placeholder;
        drop table numbered"""
    )
    connection.execute(f'delete from {table.name} where "{lists[0]}" is not distinct from [null]')
