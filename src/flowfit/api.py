"""The tables as data frames, for notebooks. Nothing heavy is imported until it is used."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from duckdb import DuckDBPyConnection, DuckDBPyRelation


class Results:
    """Tables, views and macros to query. `open_results` and `read_capture` make one.

    A query is the name of a table or view, or SQL with a `?` for each parameter.
    """

    def __init__(self, connection: "DuckDBPyConnection") -> None:
        self._connection = connection

    @property
    def tables(self) -> list[str]:
        """The names of the tables and views."""
        return [name for (name,) in self._connection.sql("show tables").fetchall()]

    def polars(self, query: str, *parameters: object) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self._rows(query, parameters))

    def pandas(self, query: str, *parameters: object) -> "pd.DataFrame":
        frame: pd.DataFrame = self._rows(query, parameters).df()
        return frame

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        ((captures, flows),) = self._connection.sql(
            "select count(*), (select count(*) from flows) from captures"
        ).fetchall()
        return f"<flowfit.Results captures={captures} flows={flows}>"

    def _rows(self, query: str, parameters: Sequence[object]) -> "DuckDBPyRelation":
        sql = f'from "{query}"' if query.isidentifier() else query
        rows = self._connection.sql(sql, params=list(parameters) or None)
        if rows is None:
            raise ValueError(f"the query gives no rows: {query}")
        return rows


def open_results(folder: str | os.PathLike[str] = "results") -> Results:
    """The database of a results folder, read-only. Raises `FlowfitError` if there is none."""
    from flowfit.base import results

    return Results(results.connect(Path(folder).expanduser()))


def read_capture(path: str | os.PathLike[str], *, packets: bool = False) -> Results:
    """Analyse one capture in memory, with the diagnosis. `packets` fills that table too.

    Raises `FlowfitError` if the file is not a capture, and warns if only a part of it is readable.
    """
    from flowfit.analysis import extraction, findings
    from flowfit.analysis.database import catalog
    from flowfit.analysis.measured import Measured
    from flowfit.analysis.schema import ENGINE_TABLES

    with extraction.extracted(Path(path).expanduser(), packets=packets) as tables:
        for name, damage in tables.damage.items():
            warnings.warn(f"{name}: {damage}", stacklevel=2)
        joined = tables.joined()
        fitted = (
            findings.examine(Measured.read(tables.files_of), joined=joined).tables | joined.tables
        )
        connection = catalog.empty_database()
        for table, frame in fitted.items():
            frame.write_parquet(tables.file_of(table))
        for table in ENGINE_TABLES | set(fitted):
            source = str(tables.file_of(table))
            connection.execute(f"insert into {table} by name from read_parquet(?)", [source])
    return Results(connection)
