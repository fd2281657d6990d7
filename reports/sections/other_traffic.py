"""What the captures hold besides TCP, which is measured and not diagnosed."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import caveats, words
from flowfit.reports.content import Column, Table, numbers
from flowfit.reports.phrases import sentence
from flowfit.reports.source import Row, Source

MOST_PROTOCOLS, MOST_CONVERSATIONS = 8, 10


def findings(source: Source) -> Iterator[str]:
    wire_bytes = {row["protocol"]: row["wire_bytes"] for row in _protocols(source)}
    yield from caveats.not_analysed(wire_bytes)
    for row in caveats.notable(_conversations(source), sum(wire_bytes.values()))[:1]:
        yield f"The largest conversation among them is {caveats.conversation(row)}."


def tables(source: Source) -> Iterator[Table]:
    protocols = _protocols(source)
    if all(row["protocol"] == "tcp" for row in protocols):
        return
    whole = max(1, sum(row["wire_bytes"] for row in protocols))
    yield Table(
        "The captured traffic by protocol, with all headers. Only TCP is analysed.",
        [Column("Protocol"), *numbers("Frames", "Bytes", "Share")],
        [
            (
                sentence(caveats.protocol(row["protocol"])),
                f"{row['frames']:,}",
                units.size(row["wire_bytes"]),
                units.percent(row["wire_bytes"] / whole),
            )
            for row in protocols[:MOST_PROTOCOLS]
        ],
    )
    if conversations := _conversations(source):
        yield Table(
            "The largest UDP and QUIC conversations. Data and rate are those of the UDP payload in"
            " the direction that carried more.",
            [
                Column("Conversation and capture"),
                Column("Protocol", share=0),
                *numbers("Data", "Duration", "Rate"),
            ],
            [
                (
                    f"{words.endpoints(row)}\n{source.name_of(row['capture'])}",
                    caveats.protocol(row["protocol"]),
                    units.size(row["sent_bytes"]),
                    units.duration(row["duration_s"]),
                    units.rate(row["rate_bps"]),
                )
                for row in conversations
            ],
        )


def _protocols(source: Source) -> list[Row]:
    return source.rows(
        """select protocol, sum(frames) as frames, sum(wire_bytes) as wire_bytes from protocols
        group by protocol order by wire_bytes desc, protocol"""
    )


def _conversations(source: Source) -> list[Row]:
    return source.rows(
        "from conversations order by sent_bytes desc, capture, first_frame limit ?",
        MOST_CONVERSATIONS,
    )
