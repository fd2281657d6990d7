"""Tor's performance by other sources: Tor Metrics, tornettools and its simulations, and Ting."""

from collections.abc import Iterator
from itertools import groupby

from flowfit.base import units
from flowfit.reports import tor_download_figures, tor_words, words
from flowfit.reports.content import (
    Block,
    Column,
    Figure,
    Heading,
    Paragraph,
    Plot,
    Table,
    left_out,
    numbers,
)
from flowfit.reports.phrases import sentence
from flowfit.reports.source import Row, Source
from flowfit.reports.tor_words import MEASURES

MOST_ROWS, MOST_PANELS, MOST_CURVES = 60, 9, 6
#: Of Tor Metrics' days and clients, the median of each quartile. It is no quartile of them all.
_CURVES = """select source, origin, named as client, server, measure, size_bytes,
    max(days) as days, max(samples) as samples, list(percentile order by percentile) as percentiles,
    list(value order by percentile) as values, bool_or(is_rate) as is_rate
from (
    select source, origin, if(day is null, client, null) as named, server, measure, size_bytes,
        percentile, count(distinct day) as days, max(samples) as samples,
        median(coalesce(time_s, rate_bps)) as value, count(rate_bps) > 0 as is_rate
    from download_percentiles where origin is distinct from 'lab' group by all
) group by source, origin, named, server, measure, size_bytes
qualify count(source) over (partition by server, measure, size_bytes) > 0
order by server desc, replace(measure, 'response', 'last_byte'), size_bytes, origin is not null,
    source, client, measure"""
_RTTS = """select count(*) as n, median(rtt_s) as median_s, avg((rtt_s < 0.1)::int) as short,
    quantile_cont(rtt_s, 0.9) as p90_s from relay_rtts"""


def findings(source: Source) -> Iterator[str]:
    pairs = [(row, real) for rows in _panels(source) for row, real in _beside_real(rows) if real]
    for row, real in sorted(pairs, key=lambda pair: -(pair[0]["size_bytes"] or 0))[:1]:
        yield (
            f"In the simulation, the median of “{_title(row)}” is {_amount(row, 50)}, against "
            f"{_amount(real, 50)} by {_name(source, real)}."
        )
    if (rtts := source.row(_RTTS))["n"]:
        yield f"The median RTT between relays is {units.duration(max(0, rtts['median_s']))}."


def blocks(source: Source) -> Iterator[Block]:
    if panels := _panels(source):
        yield Heading("Tor's performance by each source")
        rows = [pair for each in panels for pair in _beside_real(each)]
        has_ratios = any(real for _, real in rows)
        yield Table(
            "The quartiles from each source. Each measure follows Tor Metrics or tornettools, and "
            "can differ from the same downloads' medians in other tables."
            + " For Tor Metrics, each is the median of its daily values."
            * any(row["days"] for row, _ in rows)
            + " The last column is a simulation's median over that of the largest"
            " real source that is timed in the same way."
            * has_ratios
            + left_out(MOST_ROWS, len(rows), "download_percentiles"),
            [
                Column("Measure and source"),
                *numbers("Values", "25%", "Median", "75%", *["Ratio"] * has_ratios),
            ],
            [
                (
                    f"{sentence(_title(row))}\n{_name(source, row)}"
                    + ", timed from the request" * (row["measure"] == "response"),
                    units.count(row["days"], "day") if row["days"] else f"{row['samples']:,}",
                    *(_amount(row, share) for share in (25, 50, 75)),
                    *[words.cell(_ratio(row, real), "{:.2f}".format)] * has_ratios,
                )
                for row, real in rows[:MOST_ROWS]
            ],
        )
        # Those with most to compare come first.
        drawn = sorted(panels, key=lambda rows: -len(rows))[:MOST_PANELS]
        curves = {sentence(_title(each[0])): _curves(source, each) for each in drawn}
        yield Figure(
            "tor-sources",
            "The distributions from each source. A simulation's are dashed, and Tor Metrics gives"
            " only the quartiles. A time measured from the request leaves out the round trip that"
            " opens the connection.",
            Plot(lambda figure: tor_download_figures.sources(figure, curves)),
        )
    if (rtts := source.row(_RTTS))["n"]:
        yield Heading("Round trips between relays")
        middle, high = (units.duration(max(0, rtts[name])) for name in ("median_s", "p90_s"))
        yield Paragraph(
            f"The tool Ting measured {units.count(rtts['n'], 'round trip')} between relays. The"
            f" median is {middle}, {rtts['short']:.0%} are below 100 ms, and one in ten is above"
            f" {high}. The pairs are those that Ting was given, and need not be typical of paths."
        )


def _panels(source: Source) -> list[list[Row]]:
    """The curves, by what they measure."""
    return [list(rows) for _, rows in groupby(source.rows(_CURVES), _title)]


def _curves(source: Source, rows: list[Row]) -> list[Row]:
    """One for each source, and of many those from files first."""
    named: dict[str, Row] = {}
    for row in sorted(rows, key=lambda row: not row["source"]):
        named.setdefault(_kind(source, row), row)
    return [row | {"name": name} for name, row in named.items()][:MOST_CURVES]


def _beside_real(rows: list[Row]) -> Iterator[tuple[Row, Row | None]]:
    """Each, and for a simulated one the real one with most values that is timed alike."""
    for row in rows:
        real = (
            other for other in rows if not other["origin"] and other["measure"] == row["measure"]
        )
        fullest = max(real, key=lambda other: other["samples"] or 0, default=None)
        yield row, fullest if row["origin"] == "simulated" else None


def _title(row: Row) -> str:
    size = f" of {tor_words.size(row['size_bytes'])}" if row["size_bytes"] else ""
    onion = ", onion service" if row["server"] == "onion" else ""
    measure = "last_byte" if row["measure"] == "response" else row["measure"]
    return f"{MEASURES.get(measure, measure)}{size}{onion}"


def _name(source: Source, row: Row) -> str:
    if not row["source"]:
        return tor_words.client(row | {"server": None})
    return source.name_of(row["source"])


def _kind(source: Source, row: Row) -> str:
    """A name that the files of one simulation, or of Tor Metrics, share."""
    if row["days"]:
        return "Tor Metrics"
    if row["source"] and row["origin"]:
        folder = (
            source.short_path(row["source"]).rpartition("/")[0].removesuffix("tornet.plot.data")
        )
        return f"{folder.rstrip('/')} (simulated)" if folder else "simulated"
    return _name(source, row)


def _value(row: Row, percentile: int) -> float | None:
    return dict(zip(row["percentiles"], row["values"], strict=True)).get(percentile)


def _amount(row: Row, percentile: int) -> str:
    return words.cell(_value(row, percentile), units.rate if row["is_rate"] else units.duration)


def _ratio(row: Row, real: Row | None) -> float | None:
    own, other = _value(row, 50), _value(real, 50) if real else None
    return own / other if own and other else None
