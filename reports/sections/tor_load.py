"""The network under load: the times that its relays would give, and what a change would bring."""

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
    numbers,
    sentence,
)
from flowfit.reports.source import Row, Source

_WEIGHTS = (
    " With no capacities among the inputs, each unit of weight is taken for 1 kB/s, which is only "
    "a rough guide; server descriptors would give them."
)
_QUANTITIES = {
    "mean_bps": "Mean rate",
    "p50_bps": "Median rate",
    "p10_bps": "Rate of the slowest tenth",
    "last_byte_s": "Median time",
    "both_ends_probability": "Adversary at both ends",
}
_WHAT_IFS = """from what_ifs order by what_if, circuits, list_position(?, quantity), size_bytes"""


def findings(source: Source) -> Iterator[str]:
    for _, rows in groupby(source.rows(_WHAT_IFS, list(_QUANTITIES)), lambda row: row["what_if"]):
        yield _verdict(list(rows))


def forecasts(source: Source, name: str) -> Iterator[Block]:
    """`name` is that of the consensus."""
    rows = source.rows(
        "from load_forecasts order by circuits, congestion_control, size_bytes nulls first"
    )
    if not rows:
        return
    yield Heading("What its relays would give", level=2, anchor="tor-load")
    yield Paragraph(
        f"These times are modelled for the {name}, and not measured. Busy downloads share each "
        "relay fairly, and circuits have a median RTT of "
        f"{units.duration(rows[0]['median_rtt_s'])}. "
        "Nobody knows how many downloads are busy at once, so take the row that matches your own "
        "times. Real ones are longer and vary more, since retries, stalls and TCP's slow start are "
        "left out." + _WEIGHTS * (rows[0]["basis"] == "weight")
    )
    first, timed = rows[0], [row for row in rows if row["size_bytes"]]
    sizes = dict.fromkeys(tor_words.size(row["size_bytes"]) for row in timed)
    yield Table(
        "Seconds to the last byte: the median, and the 10th to 90th percentile. The first byte "
        f"comes after {_spread(first)}.",
        [*numbers("Busy"), Column("Flow control"), *numbers(*sizes)],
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


def what_ifs(source: Source, name: str) -> Iterator[Block]:
    if not (rows := source.rows(_WHAT_IFS, list(_QUANTITIES))):
        return
    yield Heading("What if", level=2, anchor="tor-what-if")
    yield Paragraph(
        f"Each change is made to the {name}, with as many busy downloads after it as before. A "
        "rate is the share of its relays that a download gets, and a time adds the RTT and flow "
        "control. The 95% intervals cover the luck of the drawn paths, and not the error of the "
        "model." + _WEIGHTS * (rows[0]["basis"] == "weight")
    )
    for number, grouped in groupby(rows, lambda row: row["what_if"]):
        own = list(grouped)
        yield Table(
            f"Change {number}. {_verdict(own)}",
            [*numbers("Busy"), Column("Quantity"), *numbers("Before", "After", "Change")],
            [
                (
                    ""
                    if place and row["circuits"] == own[place - 1]["circuits"]
                    else f"{row['circuits']:,}",
                    _quantity(row),
                    *(_amount(row, when) for when in ("before", "after")),
                    _change(row),
                )
                for place, row in enumerate(own)
            ],
        )
    largest = max(row["size_bytes"] or 0 for row in rows)
    drawn = {
        f"{_quantity(row)}, after over before": [
            r for r in rows if _quantity(r) == _quantity(row) and r["ratio"]
        ]
        for row in rows
        if row["quantity"] == "mean_bps" or row["size_bytes"] == largest
    }
    if all(drawn.values()):
        yield Figure(
            "tor-what-if",
            f"What each change does to the {name} under each demand, as modelled.",
            Plot(lambda figure: tor_download_figures.what_ifs(figure, drawn)),
        )


def _verdict(rows: list[Row]) -> str:
    """Of one change, under its middle demand."""
    demands = sorted({row["circuits"] for row in rows})
    own = [row for row in rows if row["circuits"] == demands[len(demands) // 2]]
    rate, timed = own[0], [row for row in own if row["size_bytes"]][-1]
    return (
        f"{sentence(rate['change'])}: with {units.count(rate['circuits'], 'busy download')}, the "
        f"mean rate changes by {_change(rate)}, and the median time of "
        f"{tor_words.size(timed['size_bytes'])} by {_change(timed)}."
    )


def _quantity(row: Row) -> str:
    size = f" of {tor_words.size(row['size_bytes'])}" if row["size_bytes"] else ""
    return _QUANTITIES[row["quantity"]] + size


def _amount(row: Row, when: str) -> str:
    forms = {"bps": units.rate, "s": units.duration, "probability": units.percent}
    return words.cell(row[when], forms[row["quantity"].rpartition("_")[2]])


def _change(row: Row) -> str:
    def signed(ratio: float) -> str:
        return f"{round(100 * (ratio - 1)):+,}%".replace("+0%", "0%").replace("-", "\N{MINUS SIGN}")

    return words.cell(row["ratio"], signed) + words.interval(row["ci_low"], row["ci_high"], signed)


def _spread(row: Row) -> str:
    low, middle, high = (f"{float(f'{row[name]:.2g}'):g}" for name in ("p10_s", "p50_s", "p90_s"))
    return f"{middle} ({low} to {high})"
