"""The connections that were refused, never answered or hung, by their servers."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import explanation, words
from flowfit.reports.content import Browsing, Column, Table, numbers
from flowfit.reports.source import Row, Source

MOST_NAMED, MOST_ROWS, PRINTED_ROWS = 2, 200, 10
_WAYS = {"unanswered": "no handshake", "refused": "refused", "reset": "hung, then reset"}
#: One row for each capture, server and way of failing.
_FAILED = """(
    select capture, server_ip, server_port, outcome, count(*) as count,
        min(first_frame) as first_frame, max(duration_s) as duration_s, max(stalled_s) as stalled_s
    from connections where (outcome in ('refused', 'unanswered') or stalled_s > 0)
        and connection_id not in (select connection_id from flows where not is_primary)
    group by all
)"""


def _worst(source: Source, most: int) -> list[Row]:
    return source.rows(
        f"""select *, sum(count) over () as connections, count(*) over () as total from {_FAILED}
        order by stalled_s desc nulls last, count desc, first_frame, capture limit {most}"""
    )


def findings(source: Source) -> Iterator[str]:
    rows, has_several = _worst(source, MOST_NAMED), source.count("captures") > 1
    for row in rows:
        yield explanation.failure(row, source.name_of(row["capture"]) * has_several)
    if rows and (more := rows[0]["connections"] - sum(row["count"] for row in rows)):
        yield f"{units.count(more, 'more connection')} failed."


def tables(source: Source) -> Iterator[Table]:
    if not (rows := _worst(source, MOST_ROWS)):
        return
    counts = ("count", "stalled_s", "first_frame")
    yield Table(
        "The connections that failed, by server.",
        [
            Column("Server and capture"),
            Column("How", share=0),
            *numbers("Connections", "Longest hang", "First frame"),
        ],
        [
            (
                f"{words.endpoint(row['server_ip'], row['server_port'])}\n"
                + source.name_of(row["capture"]),
                _WAYS.get(row["outcome"], "hung"),
                f"{row['count']:,}",
                words.cell(row["stalled_s"] or None, units.duration),
                str(row["first_frame"]),
            )
            for row in rows
        ],
        Browsing(
            "connections",
            rows[0]["total"],
            PRINTED_ROWS,
            [(None, None, *map(row.get, counts)) for row in rows],
        ),
    )
