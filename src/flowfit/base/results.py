"""Opens a results database for reading."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import duckdb

from flowfit.base import paths
from flowfit.base.errors import FlowfitError, UsageError

SCHEMA_VERSION = 1
#: Keeps DuckDB from downloading an extension that a query happens to name.
OFFLINE: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False}
#: When each database was written, as it first was opened to be kept.
_FIRST_KEPT: dict[Path, int] = {}


class NewerSchemaError(FlowfitError):
    """The database was made by a later release."""


def connect(place: Path, is_kept: bool = False) -> duckdb.DuckDBPyConnection:
    """`place` is the database, or the folder that has it. A connection that `is_kept` may still be
    open when a run replaces the file."""
    is_database = place.is_file() or place.name == paths.DATABASE.name
    database = place if is_database else place / paths.DATABASE
    if not database.is_file():
        raise UsageError(f"{database}: no such database; make it with `flowfit analyze`")
    try:
        connection = _open_copy(database) if is_kept and _is_replaced(database) else _open(database)
        set_up(connection)
        [(version,)] = connection.sql(
            "select coalesce(max(schema_version), 0) from meta"
        ).fetchall()
    except duckdb.Error as error:
        cause = str(error).splitlines()[0]
        raise FlowfitError(f"{database}: not readable as flowfit's database: {cause}") from error
    if version > SCHEMA_VERSION:
        raise NewerSchemaError(
            f"{database}: its schema version is {version}, and this flowfit reads up to "
            f"{SCHEMA_VERSION}; upgrade flowfit"
        )
    return connection


def set_up(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute("set TimeZone = 'UTC'")
    # In a notebook without ipywidgets there is no bar, and DuckDB refuses to turn it off.
    with suppress(duckdb.InvalidInputException):
        connection.execute("set enable_progress_bar = false")


def keep_to_a_jobs_share(connection: duckdb.DuckDBPyConnection, scratch: Path) -> None:
    """Left alone, DuckDB takes most of the machine before it spills to disk.

    Half of this limit is enough to sort and write the widest table.
    """
    connection.execute(
        """set memory_limit = '600MB'; set threads = 2;
        set enable_external_file_cache = false; set write_buffer_row_group_count = 1;
        set temp_directory = ?""",
        [str(scratch.absolute())],
    )


def is_flowfit_database(path: Path) -> bool:
    """Raises NewerSchemaError for one that a later release made."""
    try:
        with connect(path) as connection:
            return "flowfit_version" in connection.table("meta").columns
    except NewerSchemaError:
        raise
    except FlowfitError:
        return False


def _open(database: Path) -> duckdb.DuckDBPyConnection:
    try:
        return duckdb.connect(database.absolute(), read_only=True, config=OFFLINE)
    except duckdb.IOException as error:
        if "Could not set lock" not in str(error):
            raise
    # DuckDB's shell opens a file for writing unless told not to, which locks out all readers.
    return _open_copy(database)


def _is_replaced(database: Path) -> bool:
    """While any connection to a path is open, DuckDB gives each new one the file of that time."""
    written_ns = database.stat().st_mtime_ns
    return _FIRST_KEPT.setdefault(database.resolve(), written_ns) != written_ns


def _open_copy(database: Path) -> duckdb.DuckDBPyConnection:
    with tempfile.TemporaryDirectory(prefix="flowfit-") as scratch:
        copy = shutil.copyfile(database, Path(scratch, database.name))
        return duckdb.connect(copy, read_only=True, config=OFFLINE)
