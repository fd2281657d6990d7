"""The Parquet tables between the jobs: their types, and which files hold which table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from flowfit.analysis.measured import connection_of
from flowfit.analysis.schema import TABLES
from flowfit.base import files

if TYPE_CHECKING:
    from numpy.typing import NDArray

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

_TYPES: dict[str, pl.DataType] = {
    "BIGINT": pl.Int64(),
    "BIGINT[]": pl.List(pl.Int64),
    "BOOLEAN": pl.Boolean(),
    "DOUBLE": pl.Float64(),
    "TIMESTAMPTZ": pl.Datetime("us", "UTC"),
    "VARCHAR": pl.String(),
    "VARCHAR[]": pl.List(pl.String),
}


#: A table that has one of these columns has rows of single connections.
_CONNECTION_KEYS = ("connection_id", "flow_id", "upstream_flow_id")


def connection_key(table: str) -> str | None:
    """The column whose value, rounded down to an even number, is a row's `connection_id`."""
    names = [column.name for column in TABLES[table].columns] if table in TABLES else []
    return next((key for key in _CONNECTION_KEYS if key in names), None)


def only(rows: Frame, table: str, connection_ids: pl.Series) -> Frame:
    """Those of these connections, and those of none, such as the fits of groups."""
    if not (key := connection_key(table)):
        return rows
    return rows.filter(connection_of(key).is_in(connection_ids.implode()).fill_null(True))


def types_of(table: str) -> dict[str, pl.DataType]:
    return {column.name: _TYPES[column.sql_type] for column in TABLES[table].columns}


def frame(table: str, rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """Rows as a frame with all of the table's columns."""
    listed = list(rows)
    return pl.DataFrame(listed, schema=types_of(table)) if listed else _empty(table).clone()


def of_arrays(**columns: "NDArray[Any]") -> pl.DataFrame:
    """By way of lists. Given an array, polars imports `numpy.ma`, which a small capture feels."""
    kinds = {"b": pl.Boolean, "f": pl.Float64, "i": pl.Int64, "U": pl.String}
    return pl.DataFrame(
        [pl.Series(name, each.tolist(), kinds[each.dtype.kind]) for name, each in columns.items()]
    )


@cache
def _empty(table: str) -> pl.DataFrame:
    return pl.DataFrame(schema=types_of(table))


def write(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    with files.replacing(path) as draft:
        table.lazy().sink_parquet(draft, compression="lz4", statistics=False, engine="streaming")


@dataclass(frozen=True)
class Tables:
    """Tables that lie in Parquet files, any number of files each."""

    parts: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    #: More rows of the inputs table, for the files that were not read.
    unused: Sequence[Mapping[str, Any]] = ()
    #: A file with the `connection_id` of each that counts, unless all do.
    chosen: Path | None = None

    def files_of(self, table: str) -> list[Path]:
        return list(self.parts.get(table, []))

    def scan(self, table: str) -> pl.LazyFrame:
        parts = self.files_of(table)
        rows = pl.scan_parquet(parts, glob=False) if parts else frame(table, []).lazy()
        return self.only_chosen(rows, table)

    def only_chosen(self, rows: Frame, table: str) -> Frame:
        if self.chosen is None:
            return rows
        return only(rows, table, pl.read_parquet(self.chosen, glob=False).to_series())

    def read(self, table: str) -> pl.DataFrame:
        """A whole table."""
        parts = [frame(table, self.unused if table == "inputs" else [])]
        parts += [pl.read_parquet(path, glob=False) for path in self.files_of(table)]
        whole = self.only_chosen(pl.concat(parts, how="diagonal"), table)
        # A file that a collector got can be among the user's inputs too.
        return (
            whole.unique("path", keep="first", maintain_order=True) if table == "inputs" else whole
        )
