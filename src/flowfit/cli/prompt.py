"""The prompt of `flowfit query`."""

import re
from collections.abc import Callable
from contextlib import suppress

import click
import duckdb

from flowfit.base.errors import FlowfitError
from flowfit.cli.schema import described

_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.DOTALL)
HELP = """End a statement with ; as in: from diagnoses limit 5;
.schema lists the tables, .schema NAME describes one, and .quit leaves. Tab completes names."""


def converse(connection: duckdb.DuckDBPyConnection, run: Callable[[str], None]) -> None:
    _complete_names(connection)
    click.echo(HELP)
    pending = ""
    while True:
        try:
            line = input("     ... " if pending else "flowfit> ")
            words = line.rstrip("; ").split()
            if pending or not line.lstrip().startswith("."):
                pending = f"{pending}\n{line}".strip()
                if _is_complete(pending):
                    statement, pending = pending, ""
                    run(statement)
            elif words[0] in (".quit", ".exit", ".q"):
                return
            elif words[0] in (".schema", ".tables"):
                click.echo(described(connection, words[1:]))
            else:
                click.echo(HELP)
        except FlowfitError as error:
            click.echo(error, err=True)
        except KeyboardInterrupt:
            pending = ""
            click.echo()
        except EOFError:
            click.echo()
            return


def _is_complete(sql: str) -> bool:
    """Whether it ends with a `;` that is in neither a string nor a comment."""
    bare = _QUOTED.sub(lambda match: "" if match[0][0] in "-/" else "_", sql)
    return bare.rstrip().endswith(";") and not re.search(r"['\"]|/\*", bare)


def _complete_names(connection: duckdb.DuckDBPyConnection) -> None:
    rows = connection.sql(
        """select unnest([table_name, column_name]) from duckdb_columns() where not internal
        union select function_name from duckdb_functions() where not internal order by 1"""
    ).fetchall()

    def complete(start: str, number: int) -> str | None:
        names = [name for (name,) in rows if name.startswith(start)]
        return names[number] if number < len(names) else None

    # Importing it gives `input` its history and editing. Some builds of Python lack it.
    with suppress(ImportError):
        import readline

        readline.set_completer(complete)
        is_libedit = "libedit" in (readline.__doc__ or "")
        readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")
