"""The traffic as a whole: its distributions, and its time by server, port, subnet and period."""

from collections.abc import Iterator
from functools import partial

from flowfit.base import units
from flowfit.reports import figures, words
from flowfit.reports.content import (
    Block,
    Browsing,
    Column,
    Figure,
    Heading,
    Paragraph,
    Plot,
    Table,
    numbers,
)
from flowfit.reports.metrics import METRICS
from flowfit.reports.source import Row, Source

#: Fewer flows have no distribution to speak of.
FEWEST_FLOWS = 4
MOST_BARS, MOST_ROWS, PRINTED_ROWS = 10, 200, 5
_DISTRIBUTED = (
    *("rtt_min_s", "rtt_median_s", "goodput_bps", "response_time_s"),
    *("loss_rate", "reorder_ratio", "cwnd_segments"),
)
#: Each with the one that it sums up, if any. It is left out if it has as many values.
_DIMENSIONS = {
    "server": None,
    "port": None,
    "client_subnet": None,
    "server_subnet": "server",
    "capture": None,
    "period": None,
}
_NUMBERS = {
    "connections": ("Connections", "{:,}".format),
    "lost_s": ("Time", units.duration),
    "unique_bytes": ("Data", units.size),
    "median_goodput_bps": ("Goodput", units.rate),
    "median_rtt_min_s": ("Min. RTT", units.duration),
    "loss_rate": ("Loss", units.percent),
}
_BUSY = "(from breakdown_causes where cause != 'client_time' and duration_s > 0)"


def findings(source: Source) -> Iterator[str]:
    for origin in source.origins[:1]:
        rows = {row["metric"]: row for row in _percentiles(source) if row["origin"] == origin}
        for metric in ("rtt_min_s", "goodput_bps", "response_time_s"):
            if (row := rows.get(metric)) and row["flows"] >= FEWEST_FLOWS:
                low, median, high = map(METRICS[metric].form, row["flows_at"])
                yield (
                    f"The median {METRICS[metric].noun} of {row['flows']:,} {origin} flows is"
                    f" {median}, and 80% lie between {low} and {high}."
                )


def blocks(source: Source) -> Iterator[Block]:
    source.keep("population")
    found: list[Block] = []
    if source.count("(select distinct limited_by from limit_totals)") > 1:
        found.append(_limits(source))
    if source.count("population") >= FEWEST_FLOWS:
        found += [*_distributions(source), *_breakdowns(source)]
    if found:
        yield from (Heading("The traffic as a whole"), *found)


def _breakdowns(source: Source) -> Iterator[Block]:
    source.keep("breakdowns", "breakdown_causes")
    sizes = source.rows("select dimension, count(distinct value) as n from breakdowns group by 1")
    values = {row["dimension"]: row["n"] for row in sizes}
    shown = [
        name for name, finer in _DIMENSIONS.items() if 1 < values.get(name, 0) != values.get(finer)
    ]
    if shown:
        yield Paragraph(
            "Each breakdown below sums its connections' time by cause, without the time for which a"
            " client was idle. Connections overlap, so a sum can be longer than the capture."
            + _guessed(source)
        )
    for dimension in shown:
        yield Heading(f"By {dimension.replace('_', ' ')}", level=2)
        yield from _by_period(source) if dimension == "period" else _by_name(source, dimension)
        yield _table(source, dimension)


def _guessed(source: Source) -> str:
    count = source.count(
        "time_lost join connections using (connection_id) where handshake_retries is null"
    )
    connections = units.count(count, "connection")
    return (
        f" For {connections} with no handshake, the lower port is taken for the server's."
        * bool(count)
    )


def _traffic(source: Source) -> str:
    return " ".join(filter(None, ["The", words.sole_origin(source.origins), "traffic"]))


def _limits(source: Source) -> Figure:
    totals = source.frame(
        "select * exclude (median_goodput_bps) from limit_totals order by origin, limited_by"
    )
    height = 0.55 + 0.5 * totals["origin"].nunique()
    return Figure(
        "limits",
        "What limits the traffic, by bytes and by flows. Each flow counts under its main limit.",
        Plot(
            partial(figures.limit_shares, totals=totals),
            height,
            totals,
            words.sole_origin(totals["origin"]),
        ),
    )


def _percentiles(source: Source) -> list[Row]:
    source.keep("population", "distributions")
    return source.rows(
        """select origin, metric, min(flows) as flows,
            list(value order by percentile) filter (weighting = 'flows') as flows_at,
            list(value order by percentile) filter (weighting = 'bytes') as bytes_at
        from distributions where percentile in (10, 50, 90) group by origin, metric
        order by list_position(?, origin), list_position(?, metric)""",
        *(list(words.ORIGINS), list(_DISTRIBUTED)),
    )


def _distributions(source: Source) -> Iterator[Block]:
    if not (rows := _percentiles(source)):
        return
    percentiles = source.frame(
        """from distributions where flows >= ?
        qualify max(value) over (partition by metric) > 0 order by all""",
        FEWEST_FLOWS,
    )
    if drawn := [metric for metric in _DISTRIBUTED if metric in set(percentiles["metric"])]:
        percentiles["value"] *= [METRICS[metric].scale for metric in percentiles["metric"]]
        percentiles["unit"] = [METRICS[metric].unit for metric in percentiles["metric"]]
        labels = {metric: METRICS[metric].label for metric in drawn}
        yield Figure(
            "distributions",
            "Cumulative distributions over the flows, with each counted once and with each weighted"
            " by its bytes. If a curve starts above 0%, that share has a value of zero.",
            Plot(
                partial(figures.distributions, percentiles=percentiles, labels=labels),
                numbers=percentiles,
                origin=words.sole_origin(percentiles["origin"]),
            ),
        )
    yield Table(
        f"{_traffic(source)} in percentiles, not interpolated, over the flows with each metric. A"
        " flow of ten segments or fewer counts only for RTT and response time. A flow's response"
        " time and cwnd are its medians.",
        [Column("Metric", share=0), *numbers("Flows", "10%", "Median", "90%", "Median by bytes")],
        [
            (
                METRICS[row["metric"]].title + source.mark(row["origin"]),
                f"{row['flows']:,}",
                *map(METRICS[row["metric"]].form, (*row["flows_at"], row["bytes_at"][1])),
            )
            for row in rows
        ],
    )


def _name(source: Source, dimension: str, value: str, origin: str) -> str:
    return (source.short_path(value) if dimension == "capture" else value) + source.mark(origin)


def _by_name(source: Source, dimension: str) -> Iterator[Figure]:
    times = source.frame(
        f"""select origin, value, cause, duration_s from (
            select *, sum(duration_s order by cause) over (partition by origin, value) as all_s
            from {_BUSY} where dimension = ?
        ) qualify dense_rank() over (order by all_s desc, value, origin) <= {MOST_BARS}
        order by all_s desc, value, origin, cause""",
        dimension,
    )
    if times.empty:
        return
    pairs = zip(times.pop("value"), times["origin"], strict=True)
    times.insert(0, "name", [_name(source, dimension, *pair) for pair in pairs])
    names, noun = list(times["name"].unique()), dimension.replace("_", " ")
    some = (
        f"the {MOST_BARS} {noun}s that took the most time"
        if len(names) == MOST_BARS
        else f"each {noun}"
    )
    draw = partial(figures.time_by_name, times=times, names=names)
    yield Figure(
        f"time-by-{dimension.replace('_', '-')}",
        f"Where the time went, for {some}.",
        Plot(draw, 0.6 + 0.18 * len(names), times, words.sole_origin(times["origin"])),
    )


def _by_period(source: Source) -> Iterator[Figure]:
    """Of the most real data that has a course, since each origin has its own periods."""
    for origin in source.origins:
        times = source.frame(
            f"""select value as name, origin, cause, duration_s from {_BUSY}
            where dimension = 'period' and origin = ? order by all""",
            origin,
        )
        if times["name"].nunique() > 1:
            yield Figure(
                "time-by-period",
                "Where the time went, by the period in which each connection began.",
                Plot(partial(figures.time_by_period, times=times), 1.9, times, origin),
            )
            return


def _table(source: Source, dimension: str) -> Table:
    is_period = dimension == "period"
    rows = source.rows(
        f"""select *, count(*) over () as total from breakdowns left join (
            select origin, dimension, value, sum(duration_s order by cause) as lost_s,
                first(cause order by duration_s desc, cause) as cause,
                max(duration_s) / lost_s as share
            from {_BUSY} group by origin, dimension, value
        ) using (origin, dimension, value) where dimension = ?
        order by {"" if is_period else "lost_s desc nulls last,"} value, origin
        limit {MOST_ROWS}""",
        dimension,
    )
    noun = dimension.replace("_", " ")
    return Table(
        f"{_traffic(source)} by {noun}{', with the most time first' * (not is_period)}. Goodput and"
        " RTT are medians over the flows.",
        [
            Column("Start (UTC)" if is_period else noun.capitalize()),
            Column("Most time went to", share=0),
            *numbers(*(title for title, _ in _NUMBERS.values())),
        ],
        [
            (
                _name(source, dimension, row["value"], row["origin"]),
                f"{words.CAUSES[row['cause']]} ({row['share']:.0%})"
                if row["cause"]
                else words.NOT_MEASURED,
                *(words.cell(row[column], form) for column, (_, form) in _NUMBERS.items()),
            )
            for row in rows
        ],
        Browsing(
            "breakdowns",
            rows[0]["total"],
            len(rows) if is_period else PRINTED_ROWS,
            [(None, None, *map(row.get, _NUMBERS)) for row in rows],
        ),
    )
