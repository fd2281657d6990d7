"""The relays that are likeliest to hold a path back."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import words
from flowfit.reports.content import Block, Browsing, Column, Heading, Table, numbers
from flowfit.reports.source import Source

MOST_ROWS, PRINTED_ROWS = 100, 10
_CHANCES = {
    "path_probability": "On the path",
    "bottleneck_probability": "Bottleneck",
    "limiting_probability": "Under load",
}


def blocks(source: Source, name: str) -> Iterator[Block]:
    """`name` is that of the consensus."""
    relays = source.rows(
        """select *, sum(bottleneck_probability) over (order by bottleneck_probability desc,
            bandwidth, fingerprint, nickname rows unbounded preceding) as so_far
        from relay_bottlenecks order by so_far, fingerprint, nickname limit ?""",
        MOST_ROWS,
    )
    if not any(relay["nickname"] or relay["fingerprint"] for relay in relays):
        return
    is_weight = relays[0]["basis"] == "weight"
    top = relays[:PRINTED_ROWS]
    yield Heading("The likeliest bottlenecks", level=2, anchor="tor-relays")
    yield Table(
        f"For each relay, three shares of all paths in the {name}. “On the path” counts the paths"
        " that use the relay, “Bottleneck” those on which it has the lowest"
        f" {'weight' if is_weight else 'capacity'}, and “Under load” those whose rate it limits"
        f" when {units.count(relays[0]['circuits'], 'active download')} share the network."
        + f" The first {len(top)} are the bottleneck of {units.percent(top[-1]['so_far'])} of the "
        "paths." * (len(relays) > len(top)),
        [Column("Relay"), *numbers("Weight" if is_weight else "Advertised", *_CHANCES.values())],
        [
            (
                "\n".join(filter(None, [relay["nickname"], relay["fingerprint"]])),
                f"{relay['bandwidth']:,.0f}" if is_weight else units.rate(relay["bandwidth"]),
                *(words.cell(relay[column], "{:.2%}".format) for column in _CHANCES),
            )
            for relay in relays
        ],
        Browsing(
            "relay_bottlenecks",
            source.count("relay_bottlenecks"),
            PRINTED_ROWS,
            [(None, relay["bandwidth"], *map(relay.get, _CHANCES)) for relay in relays],
        ),
    )
