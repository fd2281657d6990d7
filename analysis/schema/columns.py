"""How a column is declared: its name, its type and its comment.

The type of a text column is one of the constants here, and so says whether it is sensitive.
"""

from collections.abc import Sequence
from enum import StrEnum, auto
from typing import NamedTuple


class Privacy(StrEnum):
    """What a column holds, which decides what `--anonymize` makes of it."""

    #: Numbers, flowfit's own words, public facts, and labels that the user chose for the report.
    PUBLIC = auto()
    #: These three get pseudonyms. A path may be a URL, and a client is a machine that measured Tor.
    ADDRESS = auto()
    PATH = auto()
    CLIENT = auto()
    #: Why an input was not read, which may quote its name or its content.
    MESSAGE = auto()
    #: Another program's words, from which addresses are removed.
    WITH_ADDRESSES = auto()
    #: The paths of a run's captures, which keep the part that names the capture point.
    RUN_CAPTURES = auto()
    CONFIG = auto()
    #: It becomes NULL.
    WITHHELD = auto()


class Text(NamedTuple):
    privacy: Privacy
    sql_type: str = "VARCHAR"


TEXT = Text(Privacy.PUBLIC)
TEXT_LIST = Text(Privacy.PUBLIC, "VARCHAR[]")
PATH = Text(Privacy.PATH)
CLIENT = Text(Privacy.CLIENT)
WITH_ADDRESSES = Text(Privacy.WITH_ADDRESSES)
RUN_CAPTURES = Text(Privacy.RUN_CAPTURES, "VARCHAR[]")
CONFIG = Text(Privacy.CONFIG)
WITHHELD = Text(Privacy.WITHHELD)

#: Each column's name, type and comment.
Columns = Sequence[tuple[str, str | Text, str]]
#: A table's name, comment and columns.
Declaration = tuple[str, str, Columns]


class Column(NamedTuple):
    name: str
    sql_type: str
    comment: str
    #: None for text that is not declared.
    privacy: Privacy | None

    @classmethod
    def of(cls, name: str, kind: str | Text, comment: str, privacy: str | None = None) -> "Column":
        """The engine gives a column's privacy beside its SQL type."""
        if isinstance(kind, Text):
            return cls(name, kind.sql_type, comment, kind.privacy)
        undeclared = None if kind.startswith("VARCHAR") else Privacy.PUBLIC
        return cls(name, kind, comment, Privacy(privacy) if privacy else undeclared)


class Table(NamedTuple):
    name: str
    comment: str
    columns: list[Column]


class View(NamedTuple):
    name: str
    comment: str
    #: What follows `from`.
    source: str
    #: Each is `table.column`, which keeps its comment, or a name, an expression and a comment.
    columns: list[str | tuple[str, str, str]]


#: A view's column, from `inputs`.
ORIGIN = (
    "origin",
    "coalesce(origin, 'field')",
    "`lab`, `simulated` or `synthetic` if the capture declares itself so; otherwise `field`.",
)

#: Whether a row of `flows` has more than a first flight (RFC 6928), in SQL that polars reads too.
HAS_RATE = "unique_bytes > 10 * coalesce(mss, 1460)"
