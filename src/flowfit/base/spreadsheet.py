"""CSV in which a spreadsheet finds nothing to run."""

import csv
from collections.abc import Iterable, Sequence
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_FORMULA_STARTS = ("=", "+", "-", "@")


def inert(text: str) -> str:
    """With a `'` before text that would be taken for a formula. `-` names standard input."""
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if is_formula and text != "-" else text


def write(
    file: IO[str],
    columns: Sequence[str],
    is_text: Sequence[bool],
    rows: Iterable[Sequence[object]],
) -> None:
    """A number may come as a string, so `is_text` says which columns could hold a formula."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(inert, columns))
    for row in rows:
        writer.writerow(
            inert(cell) if text and isinstance(cell, str) else cell
            for cell, text in zip(row, is_text, strict=True)
        )


def write_relation(file: IO[str], rows: "DuckDBPyRelation") -> None:
    is_text = [str(kind).startswith(("VARCHAR", "ENUM", "JSON", "BLOB")) for kind in rows.types]
    write(file, rows.columns, is_text, rows.select("columns(*)::varchar").iter_rows())
