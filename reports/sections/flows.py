"""All flows at a glance, and then a page for each of those that matter most."""

from collections.abc import Iterator, Sequence

from flowfit.base import units
from flowfit.reports import words
from flowfit.reports.caveats import DOUBT_COLUMN
from flowfit.reports.content import Block, Browsing, Column, Heading, Table, numbers
from flowfit.reports.sections import failures, flow_details, flow_page
from flowfit.reports.source import Row, Source
from flowfit.reports.words import CAUSES, LIMIT_NAMES

#: More rows would make the page slow to sort.
MOST_ROWS = 2000
PRINTED_ROWS = 20
_NUMBERS = {
    "lost_s": ("Time", units.duration),
    "unique_bytes": ("Data", units.size),
    "rate_bps": ("Goodput", units.rate),
    "rtt_min_s": ("Min. RTT", units.duration),
    "loss_rate": ("Loss", units.percent),
    "path_reorder_ratio": ("Late", units.percent),
}


def findings(source: Source) -> Iterator[str]:
    for flow_id in source.config["report"]["flow_ids"]:
        if not source.rows(f"select 1 from {source.ranked} where flow_id = ?", flow_id):
            yield f"The config asks for the page of {flow_id}, but no flow with data has that id."


def blocks(source: Source) -> Iterator[Block]:
    total, failed = source.count(source.ranked), list(failures.tables(source))
    if total or failed:
        yield Heading("Flows")
    if not total:
        yield from failed
        return
    paged = _with_pages(source)
    flows = _described(source, f"rank <= {MOST_ROWS} or list_contains(?::bigint[], flow_id)", paged)
    pages = [flow for flow in flows if flow["flow_id"] in paged]
    yield _table(source, flows, total, {flow["rank"] for flow in pages})
    yield from failed
    for flow in pages:
        yield from flow_page.blocks(source, flow)


def described(source: Source, flow_ids: Sequence[int]) -> list[Row]:
    """Their rows of `Source.ranked` in its order, with what a flow's page needs beside."""
    return _described(source, "list_contains(?::bigint[], flow_id)", flow_ids)


def _described(source: Source, condition: str, flow_ids: Sequence[int]) -> list[Row]:
    # Pseudonyms match no packet.
    by_ports = "format('tcp.port == {} && tcp.port == {}', src_port, dst_port)"
    by_ends = "wireshark_filter(src_ip, src_port, dst_ip, dst_port)"
    return source.rows(
        f"""select *, {DOUBT_COLUMN},
            {by_ports if source.config["anonymize"] else by_ends} as filter,
            (select min(rank) from {source.ranked} where flow_id = own.transfer_id) as primary_rank,
            case when has_rate(unique_bytes, mss) then goodput_bps end as rate_bps
        from {source.ranked} own
            left join (select connection_id, client_port from connections) using (connection_id)
        where {condition} order by rank""",
        list(flow_ids),
    )


def _with_pages(source: Source) -> list[int]:
    """Those whose packets were read again, and the same choice if their capture had gone."""
    settings = source.config["report"]
    rows = source.rows(
        f"""select flow_id from {source.ranked}
        where is_drawn or (rank <= ? and lost_s is not null)
            or list_contains(?::bigint[], flow_id)""",
        settings["detailed_flows"],
        [*settings["flow_ids"], *(cause["flow_id"] for cause in source.causes)],
    )
    return [row["flow_id"] for row in rows]


def _cause(flow: Row) -> str:
    """A transfer has one diagnosis, which is that of its primary view."""
    if not flow["is_primary"] and flow["primary_rank"]:
        return f"as flow {flow['primary_rank']}\nthe same transfer"
    cause, limit = flow["root_cause"], flow["limited_by"]
    return (words.NOT_MEASURED if cause == "unknown" else CAUSES[cause]) + (
        f"\nlimit: {LIMIT_NAMES[limit]}" * (limit in words.LIMITS)
    )


def _table(source: Source, flows: list[Row], total: int, pages: set[int]) -> Table:
    return Table(
        "The flows that carried data, longest first. A flow is one direction of a connection. Time"
        " is the connection's duration without the client's idle time, and is shown for the"
        " direction that carried more. Late is the share of packets that were reordered. A dash"
        " means that the capture does not show the value, or that the flow is too small to have a"
        " rate.",
        [
            *numbers("#"),
            Column("Flow and capture"),
            Column("Root cause", share=0),
            *numbers(*(title for title, _ in _NUMBERS.values())),
        ],
        [
            (
                str(flow["rank"]),
                f"{words.endpoints(flow)}\n{source.name_of(flow['capture'])}",
                _cause(flow),
                *(words.cell(flow[column], form) for column, (_, form) in _NUMBERS.items()),
            )
            for flow in flows
        ],
        Browsing(
            "flows",
            total,
            [at for at, flow in enumerate(flows) if at < PRINTED_ROWS or flow["rank"] in pages],
            keys=[(flow["rank"], None, None, *map(flow.get, _NUMBERS)) for flow in flows],
            anchors=[f"flow-{flow['rank']}" * (flow["rank"] in pages) for flow in flows],
            details=flow_details.of(source, flows, pages),
        ),
    )
