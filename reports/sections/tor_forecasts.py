"""What a client should expect of a download through Tor, and how well such forecasts held."""

import math
from collections.abc import Iterator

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
from flowfit.reports.source import Row, Source
from flowfit.reports.tor_words import MEASURES

MOST_ROWS, MOST_DRAWN = 40, 16
_BEST = """from download_forecasts where is_best and not uses_own_rtt and measure != 'transfer'
order by origin is not null, max(trained) over (partition by client, server, source, hops) desc,
    client, server, source, hops, measure, size_bytes"""
_EXPLAINED = """select own.*, blind.median_error as blind_error
from download_forecasts own join download_forecasts blind
    on (own.client, own.server, own.origin, own.hops, own.size_bytes, own.measure)
    is not distinct from
        (blind.client, blind.server, blind.origin, blind.hops, blind.size_bytes, blind.measure)
where own.uses_own_rtt and own.tested > 0 and blind.is_best and not blind.uses_own_rtt
order by own.origin is not null, own.trained desc, own.client, own.server, own.size_bytes"""


def findings(source: Source) -> Iterator[str]:
    whole = (row for row in source.rows(_BEST) if row["measure"] != "first_byte" and row["tested"])
    if row := max(whole, key=lambda row: (not row["origin"], row["tested"]), default=None):
        low, middle, high = (units.duration(row[f"p{share}_s"]) for share in (10, 50, 90))
        yield (
            f"For {_name(source, row)}, expect {tor_words.size(row['size_bytes'])} to take"
            f" {middle}, and eight in ten to take from {low} to {high}. In a test on"
            f" {units.count(row['tested'], 'later download')}, {row['coverage']:.0%} fell in that"
            " range."
        )


def blocks(source: Source) -> Iterator[Block]:
    if not (rows := source.rows(_BEST)):
        return
    yield Heading("What to expect of a Tor download")
    yield Paragraph(
        "Each forecast is made from the earlier downloads, and tested on the later ones. Eight in "
        "ten downloads should lie between its 10th and 90th percentile, and the last column says "
        "how many did. A size that was not measured is modelled from the RTTs, flow control and "
        "the other sizes, and is not tested. Downloads that failed are not counted."
    )
    names = [_name(source, row) for row in rows]
    yield Table(
        "Times are from the start of a download, unless the row says otherwise."
        + " A star marks a range that held clearly more or fewer than 80% of"
        " the later downloads, perhaps because the network changed."
        * any(map(_has_missed, rows[:MOST_ROWS]))
        + " No later downloads were set aside, so no forecast is tested."
        * (not any(row["tested"] for row in rows))
        + left_out(MOST_ROWS, len(rows), "download_forecasts"),
        [
            Column("Client"),
            Column("Until", share=0),
            *numbers("Size", "10%", "Median", "90%", "Within"),
        ],
        [
            (
                "" if place and name == names[place - 1] else name,
                MEASURES[row["measure"]],
                tor_words.size(row["size_bytes"]),
                *(units.duration(row[f"p{share}_s"]) for share in (10, 50, 90)),
                _within(row),
            )
            for place, (name, row) in enumerate(zip(names, rows[:MOST_ROWS], strict=False))
        ],
    )
    drawn = [
        row | {"name": name}
        for name, row in zip(names, rows, strict=True)
        if row["measure"] != "first_byte" and row["tested"]
    ][:MOST_DRAWN]
    if drawn:
        yield Figure(
            "tor-forecasts",
            "The forecast time to the last byte, from the 10th to the 90th percentile, and the "
            "share of later downloads that lay in that range.",
            Plot(lambda figure: tor_download_figures.forecasts(figure, drawn)),
        )
    yield from _explained(source)


def _explained(source: Source) -> Iterator[Block]:
    if rows := source.rows(_EXPLAINED):
        yield Table(
            "The median error of the time from the first to the last byte, on the later downloads."
            " A forecast knows only the client and the path. An explanation is a model that is also"
            " given the download's own RTT, which is not known beforehand."
            + left_out(MOST_ROWS, len(rows), "download_forecasts"),
            [Column("Client"), *numbers("Size", "Tested", "Forecast", "Explanation")],
            [
                (
                    tor_words.client(row),
                    tor_words.size(row["size_bytes"]),
                    f"{row['tested']:,}",
                    *(
                        words.cell(row[name], units.percent)
                        for name in ("blind_error", "median_error")
                    ),
                )
                for row in rows[:MOST_ROWS]
            ],
        )


def _has_missed(row: Row) -> bool:
    """By more than five points, and by more than chance."""
    error = math.sqrt(0.8 * 0.2 / row["tested"]) if row["tested"] else math.inf
    return abs((row["coverage"] or 0) - 0.8) > max(0.05, 2 * error)


def _within(row: Row) -> str:
    if not row["tested"]:
        return "untested"
    return f"{'* ' * _has_missed(row)}{row['coverage']:.0%} of {row['tested']:,}"


def _name(source: Source, row: Row) -> str:
    if not row["source"]:
        return tor_words.client(row)
    return source.name_of(row["source"]) + (" (onion service)" if row["server"] == "onion" else "")
