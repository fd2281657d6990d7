"""On a flow's page: where its connection's time went, and the exchanges of a dialogue."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure as Drawing
from matplotlib.ticker import MaxNLocator

from flowfit.base import units
from flowfit.reports import colours, style, words
from flowfit.reports.content import Block, Column, Figure, Paragraph, Plot, Table, numbers
from flowfit.reports.flow_charts import History
from flowfit.reports.legs import Route
from flowfit.reports.phrases import sentence
from flowfit.reports.source import Row, Source

#: A cause with less of the time is left out.
LEAST_SHARE = 0.01
#: A waterfall has so many exchanges: with fewer there is no dialogue, and more would blur.
FEWEST_EXCHANGES, MOST_EXCHANGES = 3, 40
#: Nor is it one if a single transfer takes this share of the time.
ONE_TRANSFER = 0.8
_PARTS = {
    "client_time_s": ("client", colours.CAUSE_COLOURS["client_time"]),
    "server_time_s": ("server", colours.CAUSE_COLOURS["server_time"]),
    "network_time_s": ("network", colours.BLUE),
}


def breakdown(
    source: Source, history: History, route: Route, subject: str, chart: str
) -> Iterator[Block]:
    """`chart` names the figure in which the evidence can be pointed at, if there is one."""
    flow = history.flow
    connection = source.row("from connections where connection_id = ?", flow["connection_id"])
    rows = source.rows(
        """from time_spent where connection_id = ? and (share >= ? or is_root_cause)
        order by share desc, cause""",
        *(flow["connection_id"], LEAST_SHARE),
    )
    capture = route.names.get(flow["flow_id"], "")
    for row in rows:
        if row["is_root_cause"] and row["cause"] == flow["root_cause"]:
            said = [
                words.root_cause(row, route.place(row)),
                words.evidence(row, capture),
                words.ending(connection),
            ]
            frames = row["frames"] if chart and row["frames"] else []
            yield Paragraph(" ".join(filter(None, said)), chart, history.moments(frames))
    if len(rows) > 1:
        yield Table(
            f"Where the {units.duration(connection['duration_s'])} of {subject}'s connection went.",
            [Column("Cause", share=0), *numbers("Time", "Share"), Column("Evidence")],
            [
                (
                    sentence(words.CAUSES[row["cause"]]),
                    units.duration(row["duration_s"]),
                    f"{row['share']:.0%}",
                    "The root cause, as above." if row["is_root_cause"] else row["evidence"] or "",
                )
                for row in rows
            ],
        )


def waterfall(source: Source, flow: Row, name: str, subject: str) -> Iterator[Block]:
    """Of many exchanges, those around the slowest."""
    connection = source.row("from connections where connection_id = ?", flow["connection_id"])
    if (count := connection["exchanges"]) < FEWEST_EXCHANGES:
        return
    exchanges = source.frame(
        f"""with own as (from exchanges where connection_id = $1), slowest as (
            select arg_max(exchange, {" + ".join(_PARTS)}) as exchange from own
        )
        select exchange, (start_time_ns - $2) / 1e9 as start_s, {", ".join(_PARTS)},
            request_bytes, response_bytes, request_frame, response_frame
        from own where exchange > least((from slowest) - $3 // 2, $4 - $3)
        order by exchange limit $3""",
        *(flow["connection_id"], connection["start_time_ns"], MOST_EXCHANGES, count),
    )
    if exchanges["network_time_s"].max() > ONE_TRANSFER * connection["duration_s"]:
        return
    height = min(3.4, 0.9 + 0.12 * len(exchanges))
    some = (
        f"{len(exchanges)} of the {count:,} exchanges"
        if len(exchanges) < count
        else "The exchanges"
    )
    yield Figure(
        f"{name}-exchanges",
        f"{some} of {subject}'s connection{', around the slowest' * (len(exchanges) < count)}. An"
        " exchange is a request and its response. Each bar sums the time that one exchange waited"
        " for the client, the server and the network.",
        Plot(lambda figure: _draw(figure, exchanges), height, exchanges, flow["origin"]),
    )


def _draw(figure: Drawing, exchanges: pd.DataFrame) -> None:
    axes, left = figure.subplots(), exchanges["start_s"]
    for column, (label, colour) in _PARTS.items():
        axes.barh(
            exchanges["exchange"],
            exchanges[column],
            0.8,
            left,
            color=colour,
            label=label,
            linewidth=0,
        )
        left = left + exchanges[column]
    axes.set(xlabel="Time since the connection's first packet (s)", ylabel="Exchange")
    axes.set_ylim(exchanges["exchange"].max() + 0.6, exchanges["exchange"].min() - 0.6)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(visible=False, axis="y")
    style.legend(figure, handlelength=1)
