"""The Parquet tables between the jobs: their types, and which files hold which table."""

import json
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from flowfit.analysis.schema import ENGINE_TABLES, TABLES
from flowfit.base import files
from flowfit.run import layout

_TYPES: dict[str, pl.DataType] = {
    "BIGINT": pl.Int64(),
    "BIGINT[]": pl.List(pl.Int64),
    "BOOLEAN": pl.Boolean(),
    "DOUBLE": pl.Float64(),
    "TIMESTAMPTZ": pl.Datetime("us", "UTC"),
    "VARCHAR": pl.String(),
    "VARCHAR[]": pl.List(pl.String),
}


def types_of(table: str) -> dict[str, pl.DataType]:
    return {column.name: _TYPES[column.sql_type] for column in TABLES[table].columns}


def frame(table: str, rows: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """Rows as a frame with all of the table's columns."""
    return pl.DataFrame(list(rows), schema=types_of(table))


def write(table: pl.DataFrame, path: Path) -> None:
    with files.replacing(path) as draft:
        table.write_parquet(draft)


def _parts_of(path: Path, table: str) -> list[Path]:
    if path.stem == table:
        return sorted(path.glob("*.parquet")) if path.is_dir() else [path]
    return [] if path.stem in TABLES else sorted(path.rglob(f"{table}.parquet"))


@dataclass(frozen=True)
class Inventory:
    """The inputs of the run in the current folder."""

    captures: list[Path]
    tor_shelves: list[Path]
    #: Rows of the inputs table for the files that no job read.
    unused: list[dict[str, Any]]
    #: The other stages' files and folders. Each is named after its table, or holds such files.
    stage_tables: list[Path]

    @classmethod
    def load(cls, stage_tables: Iterable[Path] = ()) -> "Inventory":
        saved = json.loads(layout.INVENTORY.read_text(encoding="utf-8"))
        captures = [layout.CAPTURES / key for key in saved["capture"]]
        shelves = [layout.TOR_PARSED / key for key in saved["tor"]]
        return cls(captures, shelves, saved["unused"], list(stage_tables))

    def files_of(self, table: str) -> list[Path]:
        """A stage's version of an engine's table replaces it."""
        staged = [part for path in self.stage_tables for part in _parts_of(path, table)]
        if staged or table not in ENGINE_TABLES:
            return staged
        folders = self.captures + (self.tor_shelves if table == "inputs" else [])
        return [files.table_file(folder, table) for folder in folders]

    def read(self, table: str) -> pl.DataFrame:
        """A whole table."""
        parts = [frame(table, self.unused if table == "inputs" else [])]
        whole = pl.concat([*parts, *map(pl.read_parquet, self.files_of(table))])
        # A file that a collector got can be among the user's inputs too.
        return (
            whole.unique("path", keep="first", maintain_order=True) if table == "inputs" else whole
        )

    def remove_stale_tables(self) -> None:
        """Remove the tables of inputs that have changed or gone."""
        current = {*self.captures, *self.tor_shelves}
        for folder in (*layout.CAPTURES.glob("*"), *layout.TOR_PARSED.glob("*")):
            if folder not in current and re.fullmatch("[0-9a-f]{20}", folder.name):
                shutil.rmtree(folder)
                for log in layout.LOGS.glob(f"*/{folder.name}.log"):
                    log.unlink()
