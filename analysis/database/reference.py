"""The reference page docs/tables.md, from the definitions that the database is built from."""

from flowfit.analysis.database import catalog
from flowfit.analysis.schema import TABLES, views
from flowfit.base.results import SCHEMA_VERSION

INTRODUCTION = f"""# Tables

The tables of `flowfit.duckdb`, schema version {SCHEMA_VERSION}. The same text is in the database as
comments: `from duckdb_columns()`. Units are in the names, and unknown is NULL, never zero.
Payload bytes are never stored. [TCP analysis](tcp-analysis.md) gives the methods, and
[Queries](queries.md) has examples.

<!-- Written by `make docs` from engine/src/tables and analysis/schema. -->
"""


def tables_page() -> str:
    lines = [INTRODUCTION]
    for table in TABLES.values():
        lines += [
            f"## {table.name}\n",
            f"{table.comment}\n",
            "| Column | Type | Meaning |",
            "|---|---|---|",
        ]
        lines += [f"| `{c.name}` | {c.sql_type} | {c.comment} |" for c in table.columns]
        lines.append("")
    for view in views.VIEWS:
        lines += [
            f"## {view.name}\n",
            f"A view. {view.comment}\n",
            "| Column | Meaning |",
            "|---|---|",
        ]
        lines += [f"| `{name}` | {comment} |" for name, _, comment in catalog.columns_of(view)]
        lines.append("")
    lines += ["## Macros\n", "| Call | What it gives |", "|---|---|"]
    lines += [
        f"| `{'from ' * macro.gives_table}{macro.call}` | {macro.comment} |"
        for macro in views.MACROS
    ]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    print(tables_page(), end="")
