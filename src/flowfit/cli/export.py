"""`flowfit export`: a table as CSV for a spreadsheet."""

import sys
from pathlib import Path

import click

from flowfit.base import files, spreadsheet
from flowfit.base.errors import UsageError
from flowfit.cli.shared import results_option

_IDS = ("flow_id", "connection_id", "run_id")
_SPREADSHEET_ROWS = 2**20 - 1


@click.command(short_help="Write a table as CSV for a spreadsheet.")
@click.argument("table", default="flows")
@results_option
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A new file to write.  [default: standard output]",
)
def export(table: str, folder: Path, output: Path | None) -> None:
    """Write the flows, or another table or view, as CSV that is safe in a spreadsheet.

    Text that looks like a formula gets a ' before it. So do ids, which have more digits than a
    spreadsheet keeps. Times become dates in UTC.
    """
    from flowfit.base import results

    if output and output.exists():
        raise UsageError(f"{files.as_text(output)} exists; choose a new file")
    with results.connect(folder) as connection:
        columns = connection.execute(
            """select column_name from duckdb_columns() where table_name = ? and not internal
            order by column_index""",
            [table.lower()],
        ).fetchall()
        if not columns:
            raise UsageError(f"there is no table or view `{table}`; `flowfit schema` lists them")
        rows = connection.table(table).select(", ".join(_cell(name) for (name,) in columns))
        if not output:
            spreadsheet.write_relation(sys.stdout, rows)
            return
        # Without the byte-order mark, Excel takes the file for Windows-1252.
        with files.replacing(output) as draft, draft.open("w", encoding="utf-8-sig") as file:
            spreadsheet.write_relation(file, rows)
        if (count := len(rows)) > _SPREADSHEET_ROWS:
            click.echo(f"{count:,} rows were written, more than a spreadsheet opens.", err=True)


def _cell(column: str) -> str:
    if column in _IDS:
        return f"'''' || {column} as {column}"
    if column.endswith("time_ns"):
        return f"make_timestamp({column} // 1000) as {column.removesuffix('ns')}utc"
    return f'"{column}"'
