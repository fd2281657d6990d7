"""Copies a database with its addresses, file names and ids replaced by keyed pseudonyms.

The copy is a new file, since DuckDB leaves a changed value's old bytes in its file.
"""

import hashlib
import re
from pathlib import Path

import pandas as pd
from duckdb import DuckDBPyConnection

from flowfit.analysis.database import catalog, crypto_pan
from flowfit.analysis.schema import TABLES
from flowfit.analysis.schema.columns import Column, Privacy

#: Columns that end so are hashes of a capture's path, which would let a guess at it be tested.
_IDS = ("flow_id", "connection_id", "transfer_id")
#: The SQL for what a column becomes, in which `$` stands for the column and `t` for its row.
_EXPRESSIONS = {
    Privacy.PUBLIC: "$",
    Privacy.ADDRESS: "renamed($)",
    Privacy.PATH: "renamed($)",
    Privacy.CLIENT: "renamed($)",
    # Only the engine's messages are known to quote neither a name nor a file's content.
    Privacy.MESSAGE: """case when $ is null or t.kind = 'capture' and not
        contains($, parse_filename(t.path)) and not contains($, '/')
        then $ else 'the cause is withheld, since it may name a file' end""",
    Privacy.WITH_ADDRESSES: r"regexp_replace($, '\S*\d[.:]\S*\d\S*', '(address)', 'g')",
    Privacy.RUN_CAPTURES: """(select list(new order by n) from names
        join (select unnest($) as old, generate_subscripts($, 1) as n) using (old))""",
    Privacy.CONFIG: "getvariable('config')",
    Privacy.WITHHELD: "null",
}
#: The report tells where a run's capture was taken by this part of its name.
_PLACE = re.compile(r"(.*)/(sender|middle|receiver)\.pcap[^/]*")


def copy(private: Path, shared: DuckDBPyConnection, key: bytes, config: str) -> dict[str, str]:
    """Fill the empty database `shared`, and return what each pseudonym stands for.

    `config` takes the place of `meta.config`.
    """
    quoted = str(private).replace("'", "''")
    shared.execute(f"attach '{quoted}' as private (read_only)")
    names = _names(shared, key)
    shared.register("listed", pd.DataFrame(list(names.items()), columns=["old", "new"]))
    shared.execute("set variable config = ?", [config])
    shared.execute("set variable salt = ?", [_digest("ids", key, size=16)])
    shared.execute(
        """create temp table names as select old::varchar as old, new::varchar as new from listed;
        create temp macro renamed(name) as (select new from names where old = name);
        create temp macro rekeyed(id) as id % 2
            + 2 * (md5_number_lower(getvariable('salt') || id // 2) >> 2)::bigint"""
    )
    for table in TABLES.values():
        catalog.create_table(shared, table)
        columns = ", ".join(map(_expression, table.columns))
        shared.execute(
            f"""insert into {table.name}
            select {columns} from private.{table.name} t order by t.rowid"""
        )
    shared.execute("detach private")
    catalog.create_views(shared)
    return {new: old for old, new in names.items()}


def _expression(column: Column) -> str:
    """A column that does not say what it holds is withheld."""
    is_id = column.name.endswith(_IDS)
    sql = "rekeyed($)" if is_id else _EXPRESSIONS[column.privacy or Privacy.WITHHELD]
    return sql.replace("$", f't."{column.name}"')


def _names(connection: DuckDBPyConnection, key: bytes) -> dict[str, str]:
    def distinct(privacy: Privacy) -> list[str]:
        selects = [
            f'select distinct "{column.name}" as value from private.{table.name}'
            for table in TABLES.values()
            for column in table.columns
            if column.privacy == privacy
        ]
        return _values(connection, " union ".join(selects))

    names = {name: f"client-{_digest(name, key)}" for name in distinct(Privacy.CLIENT)}
    names |= {path: file_name(path, key) for path in distinct(Privacy.PATH)}
    for path in _values(connection, "select unnest(captures) from private.runs"):
        if match := _PLACE.fullmatch(path):
            names[path] = f"run-{_digest(match[1], key)}/{match[2]}.pcap"
    return names | crypto_pan.pseudonyms(distinct(Privacy.ADDRESS), key)


def _values(connection: DuckDBPyConnection, sql: str) -> list[str]:
    return [value for (value,) in connection.sql(sql).fetchall() if value is not None]


def file_name(path: str, key: bytes) -> str:
    return f"file-{_digest(path, key)}"


def _digest(text: str, key: bytes, size: int = 6) -> str:
    content = text.encode(errors="backslashreplace")
    return hashlib.blake2b(content, key=key, digest_size=size).hexdigest()
