"""`flowfit schema`: what a database says about itself."""

import difflib
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowfit.base.errors import UsageError
from flowfit.run import layout

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_ENTRIES = """
    select 'Tables' as kind, table_name as name, comment from duckdb_tables()
    union all select 'Views', view_name, comment from duckdb_views() where not internal
    union all select 'Macros', function_name, comment from duckdb_functions()
    where not internal order by name"""


@click.command(short_help="Describe the tables, views and macros.")
@click.option(
    "--results",
    "folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help=f"The results folder.  [default: {layout.DEFAULT_RESULTS}, if there is one]",
)
@click.argument("names", nargs=-1, metavar="[NAME]...")
def schema(folder: Path | None, names: tuple[str, ...]) -> None:
    """List the tables, views and macros, or describe the named ones' columns."""
    from flowfit.base import results

    has_results = folder or (layout.DEFAULT_RESULTS / layout.DATABASE).exists()
    if has_results:
        connection = results.connect(folder or layout.DEFAULT_RESULTS)
    else:
        from flowfit.analysis.database import catalog

        connection = catalog.empty_database()
    with connection:
        click.echo(described(connection, names, counts_rows=bool(has_results)))


def described(
    connection: "DuckDBPyConnection", names: Sequence[str], counts_rows: bool = True
) -> str:
    entries = {name: (kind, text or "") for kind, name, text in connection.sql(_ENTRIES).fetchall()}
    if not names:
        return "\n".join(_overview(connection, entries, counts_rows)).strip()
    parts = []
    for name in map(str.lower, names):
        if name not in entries:
            near = difflib.get_close_matches(name, entries, n=1)
            advice = f"did you mean `{near[0]}`?" if near else "`flowfit schema` lists them"
            raise UsageError(f"there is no table, view or macro `{name}`; {advice}")
        columns = connection.execute(
            """select column_name, data_type, comment from duckdb_columns()
            where table_name = ? and not internal order by column_index""",
            [name],
        ).fetchall()
        parts.append("\n".join([_wrapped(f"{name}: ", entries[name][1]), *_aligned(columns)]))
    return "\n\n".join(parts)


def _overview(
    connection: "DuckDBPyConnection", entries: dict[str, tuple[str, str]], counts_rows: bool
) -> Iterator[str]:
    for title in ("Tables", "Views", "Macros"):
        rows = []
        for name, (kind, comment) in entries.items():
            if kind == title == "Macros":
                call, _, comment = comment.partition(": ")
                rows.append((call.strip("`") or name, "", comment))
            elif kind == title:
                is_counted = counts_rows and kind == "Tables"
                size = f"{len(connection.table(name)):>11,}" if is_counted else ""
                rows.append((name, size, comment.split(". ")[0].rstrip(".") + "."))
        yield from [f"\n{title}", *_aligned(rows)] if rows else []


def _aligned(rows: Sequence[tuple[str, ...]]) -> Iterator[str]:
    first, second = (max((len(row[n]) for row in rows), default=0) for n in (0, 1))
    for name, detail, comment in rows:
        yield _wrapped(f"  {name:<{first}}  {detail:<{second}}{'  ' * bool(second)}", comment or "")


def _wrapped(start: str, text: str) -> str:
    width = max(shutil.get_terminal_size((100, 0)).columns, len(start) + 30)
    filled = textwrap.fill(text, width, initial_indent=start, subsequent_indent=" " * len(start))
    return filled or start.rstrip()
