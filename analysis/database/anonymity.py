"""Copies a database with its addresses, file names and ids replaced by keyed pseudonyms.

The copy is a new file, since DuckDB leaves a changed value's old bytes in its file.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import pandas as pd
from duckdb import DuckDBPyConnection

from flowfit.analysis.database import catalog, crypto_pan
from flowfit.analysis.schema import TABLES

#: The columns, of any table, whose values are looked up among the pseudonyms.
_RENAMED = {"src_ip", "dst_ip", "capture", "read_as", "source", "client"}
#: They are hashes of a capture's path, which would let a guess at the path be tested.
_IDS = {"flow_id", "connection_id"}
_SPECIAL = {
    ("inputs", "path"): "renamed(t.path)",
    ("digests", "path"): "renamed(t.path)",
    # Only the engine's messages are known to quote neither a name nor a file's content.
    ("inputs", "message"): """case when t.message is null or t.kind = 'capture' and not
        contains(t.message, parse_filename(t.path)) and not contains(t.message, '/')
        then t.message else 'the cause is withheld, since it may name a file' end""",
    ("captures", "comment"): "null",
    # They are public, so their pseudonyms would give away prefixes of the others.
    ("relays", "address"): "null",
    ("relays", "ipv6_address"): "null",
    ("downloads", "error"): r"regexp_replace(t.error, '\S*\d[.:]\S*\d\S*', '(address)', 'g')",
    ("runs", "captures"): """(select list(new order by n) from names
        join (select unnest(t.captures) as old, generate_subscripts(t.captures, 1) as n)
        using (old))""",
    ("meta", "config"): "getvariable('config')",
}
#: The report tells where a run's capture was taken by this part of its name.
_PLACE = re.compile(r"(.*)/(sender|middle|receiver)\.pcap[^/]*")


def copy(private: Path, shared: DuckDBPyConnection, key: bytes) -> dict[str, str]:
    """Fill the empty database `shared`, and return what each pseudonym stands for."""
    quoted = str(private).replace("'", "''")
    shared.execute(f"attach '{quoted}' as private (read_only)")
    names = _names(shared, key)
    shared.register("listed", pd.DataFrame(list(names.items()), columns=["old", "new"]))
    (config,) = _values(shared, "select config from private.meta")
    settings = json.loads(config)
    # These are the private ids of the flows that were asked for.
    settings["report"]["flow_ids"] = []
    # A live capture's filter names hosts, and an interface's name can hold its hardware address.
    for request in settings["capture"].values():
        request |= {name: "withheld" for name in ("interface", "filter") if request[name]}
    shared.execute("set variable config = ?", [json.dumps(_scrubbed(settings, key), indent=2)])
    shared.execute("set variable salt = ?", [_digest("ids", key, size=16)])
    shared.execute(
        """create temp table names as select old::varchar as old, new::varchar as new from listed;
        create temp macro renamed(name) as (select new from names where old = name);
        create temp macro rekeyed(id) as id % 2
            + 2 * (md5_number_lower(getvariable('salt') || id // 2) >> 2)::bigint"""
    )
    for table in TABLES.values():
        catalog.create_table(shared, table)
        columns = ", ".join(_expression(table.name, column.name) for column in table.columns)
        shared.execute(
            f"""insert into {table.name}
            select {columns} from private.{table.name} t order by t.rowid"""
        )
    shared.execute("detach private")
    catalog.create_views(shared)
    return {new: old for old, new in names.items()}


def _expression(table: str, column: str) -> str:
    change = "renamed" if column in _RENAMED else "rekeyed" if column in _IDS else ""
    return _SPECIAL.get((table, column), f'{change}(t."{column}")')


def _names(connection: DuckDBPyConnection, key: bytes) -> dict[str, str]:
    def distinct(*columns: str) -> list[str]:
        selects = [
            f'select distinct "{column.name}" as value from private.{table.name}'
            for table in TABLES.values()
            for column in table.columns
            if column.name in columns
        ]
        return _values(connection, " union ".join(selects))

    names = {name: f"client-{_digest(name, key)}" for name in distinct("client")}
    paths = distinct("capture", "source") + _values(connection, "select path from private.inputs")
    names |= {path: _file_name(path, key) for path in paths}
    for path in _values(connection, "select unnest(captures) from private.runs"):
        if match := _PLACE.fullmatch(path):
            names[path] = f"run-{_digest(match[1], key)}/{match[2]}.pcap"
    return names | crypto_pan.pseudonyms(distinct("src_ip", "dst_ip"), key)


def _values(connection: DuckDBPyConnection, sql: str) -> list[str]:
    return [value for (value,) in connection.sql(sql).fetchall() if value is not None]


def _scrubbed(value: Any, key: bytes) -> Any:
    """A config without its paths, which are all absolute, and without its URLs."""
    match value:
        case dict():
            return {name: _scrubbed(item, key) for name, item in value.items()}
        case list():
            return [_scrubbed(item, key) for item in value]
        case str() if re.match(r"/|\w+:/", value):
            return _file_name(value, key)
    return value


def _file_name(path: str, key: bytes) -> str:
    return f"file-{_digest(path, key)}"


def _digest(text: str, key: bytes, size: int = 6) -> str:
    content = text.encode(errors="backslashreplace")
    return hashlib.blake2b(content, key=key, digest_size=size).hexdigest()
