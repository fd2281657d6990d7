"""The relays that paths are likeliest to have."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports.content import Block, Browsing, Column, Heading, Table, numbers
from flowfit.reports.source import Row, Source

MOST_ROWS, PRINTED_ROWS = 100, 10
_NUMBERS = {
    "consensus_weight": ("Weight", "{:,}".format),
    "advertised_bps": ("Advertised", units.rate),
    "guard_probability": ("Guard", units.percent),
    "middle_probability": ("Middle", units.percent),
    "exit_probability": ("Exit", units.percent),
}


def blocks(source: Source, document: Row, name: str) -> Iterator[Block]:
    relays = source.rows(
        """from relays where consensus_id = ?
        order by consensus_weight desc, advertised_bps desc, fingerprint, nickname limit ?""",
        document["consensus_id"],
        MOST_ROWS,
    )
    if not any(relay["nickname"] or relay["fingerprint"] for relay in relays):
        return
    known = {c: look for c, look in _NUMBERS.items() if any(relay[c] for relay in relays)}
    yield Heading("The largest relays", level=2, anchor="tor-relays")
    yield Table(
        f"The largest relays of the {name}"
        + (", with their chances of each place in a path." if "exit_probability" in known else "."),
        [Column("Relay"), *numbers(*(title for title, _ in known.values()))],
        [
            (
                "\n".join(filter(None, [relay["nickname"], relay["fingerprint"]])),
                *(
                    units.UNKNOWN if relay[column] is None else form(relay[column])
                    for column, (_, form) in known.items()
                ),
            )
            for relay in relays
        ],
        Browsing(
            "relays",
            document["entries"],
            PRINTED_ROWS,
            [(None, *map(relay.get, known)) for relay in relays],
        ),
    )
