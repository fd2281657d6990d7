"""All flows at a glance, and then a page for each of the largest."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import figures, style
from flowfit.reports.caveats import DOUBT_COLUMN
from flowfit.reports.content import Block, Browsing, Column, Figure, Heading, Table, numbers
from flowfit.reports.sections import flow_page, route
from flowfit.reports.source import Row, Source
from flowfit.reports.words import CAUSES, LIMIT_NAMES, endpoints

#: More rows would make the page slow to sort.
MOST_ROWS = 2000
PRINTED_ROWS = 20
#: Apart from the largest flow, one with fewer data packets has too little for a page.
FEWEST_PACKETS = 5
_NUMBERS = {
    "unique_bytes": ("Data", units.size),
    "goodput_bps": ("Goodput", units.rate),
    "rtt_median_s": ("RTT", units.duration),
    "loss_rate": ("Loss", units.percent),
    "path_reorder_ratio": ("Late", units.percent),
}


def findings(source: Source) -> Iterator[str]:
    for flow in source.rows(f"from {source.ranked} where rank = 1"):
        capture = source.name_of(flow["capture"])
        yield f"The largest flow, {endpoints(flow)} in {capture}, {flow_page.speed(flow)}"
        if flow_page.has_hung(source, flow):
            yield "Then it hung."
    yield from route.findings(source)
    for flow_id in source.config["report"]["flow_ids"]:
        if not source.rows(f"select 1 from {source.ranked} where flow_id = ?", flow_id):
            yield f"The config asks for the page of {flow_id}, but no flow with data has that id."


def blocks(source: Source) -> Iterator[Block]:
    if not (total := source.count(source.ranked)):
        return
    flows = source.rows(
        f"""select *, {DOUBT_COLUMN},
            (select min(rank) from {source.ranked} where flow_id = own.transfer_id) as primary_rank,
            capture not in (select path from digests) and capture not like 's3://%' as is_gone
        from {source.ranked} own where rank <= ? or is_drawn order by rank""",
        MOST_ROWS,
    )
    pages = [flow for flow in flows if _has_page(source, flow)]
    yield Heading("Flows")
    if source.count(f"{source.ranked} where is_primary") > 1:
        yield _limits(source)
    yield _table(source, flows, total, {flow["rank"] for flow in pages})
    for flow in pages:
        yield from flow_page.blocks(source, flow)


def _has_page(source: Source, flow: Row) -> bool:
    """The flows were chosen when their packets were read, unless their capture had gone."""
    settings = source.config["report"]
    is_chosen = flow["is_drawn"] or (flow["is_gone"] and flow["rank"] <= settings["detailed_flows"])
    is_asked_for = flow["rank"] == 1 or flow["flow_id"] in settings["flow_ids"]
    return bool(is_chosen and (is_asked_for or flow["data_packets"] >= FEWEST_PACKETS))


def _limits(source: Source) -> Figure:
    totals = source.frame(
        "select * exclude (median_goodput_bps) from limit_totals order by origin, limited_by"
    )
    height = 0.8 + 0.5 * totals["origin"].nunique()
    with style.drawing(source.figures, "limits", height, totals) as figure:
        figures.limit_shares(figure, totals)
    return Figure(
        "limits",
        "What limits the traffic, by bytes and by flows. Each flow counts under its main limit.",
    )


def _limit(flow: Row) -> str:
    """A transfer has one diagnosis, which is that of its primary view."""
    if not flow["is_primary"] and flow["primary_rank"]:
        return f"as flow {flow['primary_rank']}\nthe same transfer"
    return f"{LIMIT_NAMES[flow['limited_by']]}\n{CAUSES[flow['root_cause']]}"


def _table(source: Source, flows: list[Row], total: int, pages: set[int]) -> Table:
    return Table(
        "The flows that carried data, largest first. A flow is one direction of a connection, and"
        " has that connection's root cause. RTT is the median, and Late is the share of packets"
        " that were reordered, which a capture at the sender alone does not show."
        + (" A flow whose number is a link has a page of its own." if pages else ""),
        [
            *numbers("#"),
            Column("Flow and capture"),
            Column("Limit and cause", share=0),
            *numbers(*(title for title, _ in _NUMBERS.values())),
        ],
        [
            (
                str(flow["rank"]),
                f"{endpoints(flow)}\n{source.name_of(flow['capture'])}",
                _limit(flow),
                *(form(flow[column]) for column, (_, form) in _NUMBERS.items()),
            )
            for flow in flows
        ],
        Browsing(
            "flows",
            total,
            PRINTED_ROWS,
            keys=[(flow["rank"], None, None, *map(flow.get, _NUMBERS)) for flow in flows],
            anchors=[f"flow-{flow['rank']}" * (flow["rank"] in pages) for flow in flows],
        ),
    )
