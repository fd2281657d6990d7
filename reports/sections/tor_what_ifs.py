"""What each change to the Tor network would bring."""

from collections.abc import Iterator
from itertools import groupby

from flowfit.base import units
from flowfit.reports import tor_download_figures, tor_words, words
from flowfit.reports.content import Block, Column, Figure, Heading, Paragraph, Plot, Table, numbers
from flowfit.reports.phrases import sentence
from flowfit.reports.sections import tor_paths
from flowfit.reports.source import Row, Source

#: From this ratio on, a change is given as a factor.
_LARGE = 3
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


def blocks(source: Source) -> Iterator[Block]:
    if not (rows := source.rows(_WHAT_IFS, list(_QUANTITIES))):
        return
    name = tor_paths.name(source)
    is_consensus = source.rows(
        "from path_bounds where consensus_id = ? and selection = 'today' limit 1",
        rows[0]["consensus_id"],
    )
    rule = "by Tor's current rule" if is_consensus else "in proportion to their bandwidth"
    yield Heading("What a change to Tor would bring")
    yield Paragraph(
        f"Each change is made to the {name}, with the same number of active downloads before and"
        f" after. Relays are picked {rule}, unless the change says otherwise. A download's rate is"
        " its fair share of its relays' bandwidth. Its time also allows for the RTT and for ideal"
        " flow control. The 95% intervals cover only the random sampling of paths, not the error of"
        " the model." + tor_words.WEIGHTS_FOR_RATES * (rows[0]["basis"] == "weight")
    )
    for number, own in groupby(rows, lambda row: row["what_if"]):
        yield from _table(f"Change {number}. " * (rows[-1]["what_if"] > 1), list(own))
    largest = max(row["size_bytes"] or 0 for row in rows)
    drawn = {
        f"{_quantity(row)}, after / before": [
            r for r in rows if _quantity(r) == _quantity(row) and r["ratio"]
        ]
        for row in rows
        if row["quantity"] == "mean_bps" or row["size_bytes"] == largest
    }
    if all(drawn.values()):
        yield Figure(
            "tor-what-if",
            f"What each change does to the {name} under each load, as modelled.",
            Plot(lambda figure: tor_download_figures.what_ifs(figure, drawn)),
        )


def _table(label: str, rows: list[Row]) -> Iterator[Block]:
    demands, middle = sorted({row["circuits"] for row in rows}), _under_middle_demand(rows)
    yield Paragraph(label + _verdict(rows))
    yield Table(
        "The effect for each number of active downloads. Under each quantity are its values before"
        f" and after the change, with {units.count(middle[0]['circuits'], 'active download')}.",
        [Column("Quantity"), *numbers(*(f"{circuits:,} active" for circuits in demands))],
        [
            (
                f"{_quantity(row)}\nfrom {_amount(row, 'before')} to {_amount(row, 'after')}",
                *(_change(each) for each in rows if _quantity(each) == _quantity(row)),
            )
            for row in middle
        ],
    )


def _under_middle_demand(rows: list[Row]) -> list[Row]:
    demands = sorted({row["circuits"] for row in rows})
    return [row for row in rows if row["circuits"] == demands[len(demands) // 2]]


def _verdict(rows: list[Row]) -> str:
    own = _under_middle_demand(rows)
    rate, timed = own[0], [row for row in own if row["size_bytes"]][-1]
    return (
        (
            f"{sentence(rate['change'])}. With {units.count(rate['circuits'], 'active download')},"
            f" the mean rate changes by {_change(rate)}, and the median time of"
            f" {tor_words.size(timed['size_bytes'])} by {_change(timed)}."
        )
        .replace("by \N{MULTIPLICATION SIGN}", "by a factor of ")
        .replace("\N{MULTIPLICATION SIGN}", "")
    )


def _quantity(row: Row) -> str:
    size = f" of {tor_words.size(row['size_bytes'])}" if row["size_bytes"] else ""
    return _QUANTITIES[row["quantity"]] + size


def _amount(row: Row, when: str) -> str:
    forms = {"bps": units.rate, "s": units.duration, "probability": units.percent}
    return words.cell(row[when], forms[row["quantity"].rpartition("_")[2]])


def _change(row: Row) -> str:
    def signed(ratio: float) -> str:
        if (row["ratio"] or 0) >= _LARGE:
            return f"\N{MULTIPLICATION SIGN}{tor_words.times(ratio)}"
        change = round(100 * (ratio - 1), 1 if ratio < 0.05 else None)
        return f"{change:+}%".replace("-", "\N{MINUS SIGN}") if change else "0%"

    return words.cell(row["ratio"], signed) + words.interval(row["ci_low"], row["ci_high"], signed)
