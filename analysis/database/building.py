"""Gathers the tables into one DuckDB file that needs nothing beside it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

from flowfit.analysis import store
from flowfit.analysis.database import catalog, old_readers, tor_traffic
from flowfit.analysis.schema import TABLES
from flowfit.base import files
from flowfit.base.errors import FlowfitError, NoUsableInputError, is_out_of_memory
from flowfit.base.results import OFFLINE, keep_to_a_jobs_share

#: Rows are stored in a fixed order, so that every run gives the same tables.
_ORDER = {
    "flows": "capture, first_time_ns, flow_id",
    "rounds": "flow_id, start_time_ns, end_time_ns",
    "events": "flow_id, frame, kind, offset_bytes",
    "connections": "capture, start_time_ns, connection_id",
    "exchanges": "connection_id, exchange",
    "time_spent": "connection_id, cause",
    "packets": "capture, frame",
}
#: Their files have their rows in order already, and sorting millions of them again is slow.
_IN_ORDER = {"relays"}
_SEEDS = """update meta set seeds = array(
    select seed from runs union select seed from studies order by seed)"""
_CHANGED = "the file changed during the run, so its numbers may be out of date; run again"
#: An old storage format, so that the file opens in the DuckDB that people already have.
_STORAGE = {"storage_compatibility_version": "v1.0.0"}


def build(tables: store.Tables, config: str, path: Path, changed: Collection[str] = ()) -> None:
    """`changed` has the `inputs.path` of the files that are no longer as they were first seen."""
    inputs = _with_changes(tables.read("inputs"), changed)
    usable = inputs.filter(pl.col("status").is_in(["ok", "partial"]))
    if usable.is_empty() and not tables.files_of("runs"):
        raise NoUsableInputError(
            inputs.sort("status", descending=True).select("path", "message").rows()
        )
    # These need more than joining their files. The others can be too large to hold in memory.
    prepared = {"inputs": inputs, "meta": catalog.meta(config)}
    with creating(path) as (connection, scratch):
        connection.begin()
        for name, table in TABLES.items():
            if name in prepared:
                sources = [scratch / f"{name}.parquet"]
                prepared[name].write_parquet(sources[0])
            else:
                sources = tables.files_of(name)
            catalog.create_table(connection, table)
            _fill(connection, name, sources, tables.chosen)
        tor_traffic.mark(connection)
        connection.execute(_SEEDS)
        connection.execute(catalog.RANK_MODELS)
        catalog.create_views(connection)
        connection.commit()


@contextmanager
def creating(path: Path) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """An empty database that replaces `path` if the block succeeds, and a folder for scratch."""
    with (
        files.replacing(path) as draft,
        files.scratch_beside(path) as scratch,
    ):
        try:
            with duckdb.connect(draft, config=OFFLINE | _STORAGE) as connection:
                keep_to_a_jobs_share(connection, scratch)
                yield connection, scratch
                old_readers.pad_empty_lists(connection)
                connection.checkpoint()
        except (duckdb.OperationalError, duckdb.FatalException) as error:
            if is_out_of_memory(error):
                raise
            cause = str(error).splitlines()[0]
            raise FlowfitError(f"{path.absolute()}: it cannot be written: {cause}") from error


def _with_changes(inputs: pl.DataFrame, changed: Collection[str]) -> pl.DataFrame:
    # A member's path starts with its archive's.
    archives = [f"{path}/" for path in set(changed) - set(inputs.drop_nulls("kind")["path"])]
    is_among = pl.any_horizontal(
        pl.col("path").is_in(list(changed)), *map(pl.col("path").str.starts_with, archives)
    )
    has_changed = is_among & pl.col("status").is_in(["ok", "partial"])
    message = pl.concat_str(pl.lit(_CHANGED), "message", separator="; ", ignore_nulls=True)
    return inputs.with_columns(
        status=pl.when(has_changed).then(pl.lit("partial")).otherwise("status"),
        message=pl.when(has_changed).then(message).otherwise("message"),
    )


def _fill(
    connection: duckdb.DuckDBPyConnection, table: str, sources: list[Path], chosen: Path | None
) -> None:
    if sources:
        order = "" if table in _IN_ORDER else f"order by {_ORDER.get(table, 'all')}"
        kept = catalog.only(table, f"read_parquet('{chosen}')") if chosen else "true"
        # DuckDB reads a * or [ in a path as a glob, so callers keep the paths relative. The
        # tables of a run that an earlier release recorded lack the later columns.
        connection.execute(
            f"""insert into {table} by name
            from read_parquet(?, union_by_name = true) where {kept} {order}""",
            [list(map(str, sources))],
        )
