"""On a flow's page: the points at which it was captured, and what happened between them."""

from collections.abc import Iterator

from flowfit.reports import charts, leg_figures, legs
from flowfit.reports.content import Block, Column, Figure, Paragraph, Plot, Table
from flowfit.reports.flow_charts import TIME_LABEL
from flowfit.reports.legs import Route
from flowfit.reports.phrases import sentence
from flowfit.reports.source import Row, Source

#: More points would not fit across a page.
MOST_LEGS = 5
#: A leg with fewer steps has no course over time.
FEWEST_STEPS = 4
#: Of more losses in a leg, so many are marked, evenly spread.
MOST_LOSSES = 1000
_TIMED = """select (time_ns - $3) / 1e9 as time_s, * from {}
    where upstream_flow_id = $1 and downstream_flow_id = $2"""
_STEPS = f"{_TIMED.format('leg_delays')} order by time_ns"
_LOSSES = f"""{_TIMED.format("leg_losses")} and kind != 'ack'
    qualify (row_number() over (order by frame) - 1) % ceil(count(*) over () / {MOST_LOSSES}) = 0
    order by frame"""


def of(source: Source, flow: Row) -> Route:
    views = source.rows("from flows where transfer_id = ?", flow["transfer_id"])
    ids = [view["flow_id"] ^ side for view in views for side in (0, 1)]
    own = "where list_contains(?::bigint[], upstream_flow_id) order by all"
    rows = (source.rows(f"from {table} {own}", ids) for table in ("legs", "leg_elements"))
    return Route.of(views, next(rows), next(rows))


def blocks(source: Source, flow: Row, route: Route, name: str, subject: str) -> Iterator[Block]:
    if not route.legs:
        return
    root = source.rows(
        "from time_spent where connection_id = ? and is_root_cause", flow["connection_id"]
    )
    if len(route.legs) <= MOST_LEGS and len(route.legs) == len(route.views) - 1:
        yield Figure(
            f"{name}-path",
            f"The points at which {subject} was captured, from its sender to its receiver.",
            Plot(
                lambda figure: leg_figures.path(figure, route, root[0] if root else None),
                leg_figures.HEIGHT_INCHES,
                leg_figures.numbers(route),
                flow["origin"],
            ),
        )
    yield Table(
        f"What happened to {subject} on each leg: the part of the path between two neighbouring"
        " capture points.",
        [
            Column("Leg", share=1.3),
            Column("Data, and the way back", share=2),
            Column("What lies there", share=2),
        ],
        [
            (
                f"{leg.number}. {leg.start} → {leg.end}",
                sentence(legs.summary(leg.out))
                + (f"\nBack: {legs.summary(leg.back)}" if leg.back else ""),
                " ".join(legs.findings(leg)) or "Nothing was found.",
            )
            for leg in route.legs
        ],
    )
    if said := " ".join(route.clocks()):
        yield Paragraph(said)
    yield from _delays(source, flow, route, f"{name}-delays", subject)


def _delays(source: Source, flow: Row, route: Route, name: str, subject: str) -> Iterator[Block]:
    """All on the first point's clock."""
    first = route.views[0]
    panels, is_thinned, zeros_ns = [], False, {first["flow_id"]: first["first_time_ns"]}
    for leg in route.legs[:MOST_LEGS]:
        up, down = leg.out["upstream_flow_id"], leg.out["downstream_flow_id"]
        if up not in zeros_ns or leg.out["clock_offset_s"] is None:
            continue
        zeros_ns[down] = zeros_ns[up] + round(1e9 * leg.out["clock_offset_s"])
        out, back = (up, down, zeros_ns[up]), (down ^ 1, up ^ 1, zeros_ns[down])
        if len(steps := source.frame(_STEPS, *out)) >= FEWEST_STEPS:
            losses = source.frame(_LOSSES, *out)
            is_thinned |= leg.out["lost_segments"] > losses["segments"].sum()
            panels.append(leg_figures.delays(leg, steps, source.frame(_STEPS, *back), losses))
    if not panels:
        return
    end_s = max(series.rows["time_s"].max() for panel in panels for series in panel.series)
    chart = charts.Chart(panels, (0, 1.01 * end_s or 1), TIME_LABEL, flow["origin"])
    caption = (
        f"One-way delay of {subject} on each leg. Each bar spans the delays within a short"
        " interval, and a lost packet is marked at the top of its bar."
    )
    caption += f" Up to {MOST_LOSSES:,} of a leg's losses are drawn." * bool(is_thinned)
    yield charts.figure(name, chart, caption)
