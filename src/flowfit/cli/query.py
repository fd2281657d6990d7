"""`flowfit query`: read-only SQL on the results."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowfit.base import spreadsheet
from flowfit.base.errors import UsageError
from flowfit.cli.shared import results_option

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

MOST_TABLE_ROWS = 1000
#: These write files even when the database is open read-only.
WRITING_STATEMENTS = ("COPY", "COPY_DATABASE", "EXPORT", "ATTACH")


# SQL may start with a comment, which looks like an option.
@click.command(
    context_settings={"ignore_unknown_options": True},
    short_help="Run read-only SQL on the results.",
)
@results_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How to print the rows.",
)
@click.argument("sql", required=False)
def query(folder: Path, form: str, sql: str | None) -> None:
    """Run read-only SQL on the results, as in: flowfit query "from diagnoses".

    With no SQL it opens a prompt, or runs the statements on standard input.
    """
    from flowfit.base import results, text
    from flowfit.cli import prompt

    with results.connect(folder) as connection:
        run = partial(_run, connection, form)
        if sql is not None:
            run(sql)
        elif sys.stdin.isatty():
            prompt.converse(connection, partial(run, shows_all=True))
        else:
            run(text.decode(sys.stdin.buffer.read()), shows_all=True)


def _run(connection: "DuckDBPyConnection", form: str, sql: str, shows_all: bool = False) -> None:
    """Print the rows of the last statement, or of all."""
    import duckdb

    try:
        statements = connection.extract_statements(sql)
        if not statements:
            raise UsageError("the query is empty")
        if any(statement.type.name in WRITING_STATEMENTS for statement in statements):
            raise UsageError("queries are read-only; to save rows, use --format csv")
        if any(statement.type.name == "EXPLAIN" for statement in statements):
            # EXPLAIN ANALYZE runs the statement in it.
            connection.execute("set enable_external_access = false")
        for part in [statement.query for statement in statements] if shows_all else [sql]:
            if (rows := connection.sql(part)) is not None:
                {"table": _print_table, "csv": _print_csv, "json": _print_json}[form](rows)
    except duckdb.Error as error:
        raise UsageError(str(error)) from error


def _print_table(rows: "DuckDBPyRelation") -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 100_000
    rows.show(max_width=width, max_rows=MOST_TABLE_ROWS, max_col_width=width)


def _print_csv(rows: "DuckDBPyRelation") -> None:
    spreadsheet.write_relation(sys.stdout, rows)


def _print_json(rows: "DuckDBPyRelation") -> None:
    objects = rows.select("to_json(struct_pack(*columns(*)))").iter_rows()
    sys.stdout.write("[")
    for number, (text,) in enumerate(objects):
        # JSON has no NaN or Infinity.
        row = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
        sys.stdout.write(f"{',' if number else ''}\n{row}")
    sys.stdout.write("\n]\n")
