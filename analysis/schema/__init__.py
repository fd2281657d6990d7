"""Every table of the database, with its comments. The engine declares those that it writes."""

from collections.abc import Sequence
from typing import Any

from flowfit import _engine
from flowfit.analysis.schema import details, flows, runs, studies, tor, tor_answers
from flowfit.analysis.schema.columns import CONFIG, TEXT, Column, Table

__all__ = ["ENGINE_TABLES", "EVIDENCE_TABLES", "LEG_TABLES", "TABLES", "Column", "Table"]

_LEGS = _engine.table_definitions(joined=True)
_DECLARED: list[tuple[str, str, Sequence[Any]]] = [
    *flows.DECLARED,
    *_LEGS,
    *runs.DECLARED,
    *_engine.table_definitions(truth=True),
    *tor.DECLARED,
    *tor_answers.DECLARED,
    *studies.DECLARED,
    *details.DECLARED,
    (
        "meta",
        "One row that says how the database was made.",
        [
            ("schema_version", "BIGINT", "The version of the tables' layout."),
            ("flowfit_version", TEXT, "The version of flowfit."),
            ("config", CONFIG, "The config with its defaults filled in, as JSON."),
            ("seeds", "BIGINT[]", "The seeds of the stages that drew random numbers."),
        ],
    ),
]

ENGINE_TABLES = {name for name, _, _ in _engine.table_definitions()}
LEG_TABLES = [name for name, _, _ in _LEGS]
#: Those that are written only for joining and for the diagnosis. No database has them.
EVIDENCE_TABLES = (
    "intervals",
    "phases",
    "waits",
    "stalls",
    "holes",
    "spacings",
    "landmarks",
    "viewpoints",
)


def _columns(table: str, declared: Sequence[Any]) -> list[Column]:
    names, before = [column[0] for column in declared], flows.ADDED_BEFORE.get(table)
    at = names.index(before) if before else len(names)
    return [
        Column.of(*each) for each in (*declared[:at], *flows.ADDED.get(table, []), *declared[at:])
    ]


TABLES = {
    name: Table(name, comment, _columns(name, columns))
    for name, comment, columns in (*_engine.table_definitions(), *_DECLARED)
}
