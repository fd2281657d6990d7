"""The times that a network's relays would give under load."""

from collections.abc import Iterator
from itertools import groupby

from flowfit.base import units
from flowfit.reports import tor_words
from flowfit.reports.content import (
    Block,
    Column,
    Heading,
    Paragraph,
    Table,
    numbers,
)
from flowfit.reports.source import Row, Source


def blocks(source: Source, name: str) -> Iterator[Block]:
    """`name` is that of the consensus."""
    rows = source.rows(
        "from load_forecasts order by circuits, congestion_control, size_bytes nulls first"
    )
    if not rows:
        return
    yield Heading("Download times that these relays would allow", level=2, anchor="tor-load")
    yield Paragraph(
        f"These times are modelled for the {name}, and not measured. Active downloads share each"
        " relay fairly, and circuits have a median RTT of"
        f" {units.duration(rows[0]['median_rtt_s'])}. Nobody knows how many downloads are active at"
        " once, so take the row that matches your own times. Real ones are longer and vary more:"
        " retries, stalls and TCP's slow start are left out, and Tor's flow control is assumed to"
        " work ideally." + tor_words.WEIGHTS_FOR_RATES * (rows[0]["basis"] == "weight")
    )
    first, timed = rows[0], [row for row in rows if row["size_bytes"]]
    sizes = dict.fromkeys(tor_words.size(row["size_bytes"]) for row in timed)
    yield Table(
        "Seconds to the last byte: the median, and the 10th to 90th percentile. The first byte"
        f" comes after {_spread(first)} seconds.",
        [*numbers("Active"), Column("Flow control"), *numbers(*sizes)],
        [
            (
                f"{circuits:,}",
                "congestion control" if is_adaptive else "fixed windows",
                *map(_spread, own),
            )
            for (circuits, is_adaptive), own in groupby(
                timed, lambda row: (row["circuits"], row["congestion_control"])
            )
        ],
    )


def _spread(row: Row) -> str:
    low, middle, high = (f"{float(f'{row[name]:.2g}'):g}" for name in ("p10_s", "p50_s", "p90_s"))
    return f"{middle} ({low} to {high})"
