"""What weakens the findings: traffic that is not analysed, and faults of a capture or a flow.

`flowfit explain` and the report say these in the same words.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from flowfit.base import units
from flowfit.reports import words
from flowfit.reports.phrases import listed
from flowfit.reports.words import Row

#: Less traffic than this share is a network's background noise.
LEAST_SHARE = 0.01
_PROTOCOLS = {
    "not_ip": "frames that are not IP",
    "unreadable": "unreadable frames",
    "ipv6_fragment": "IPv6 fragments",
    "icmpv6": "ICMPv6",
    "esp": "IPsec (ESP)",
}


class Doubt(NamedTuple):
    """A condition on `flows`, in SQL that DuckDB and polars both read, and what it costs."""

    sql: str
    words: str
    #: Whether it matters for a flow of a single flight too.
    is_of_any_size: bool = False


DOUBTS = [
    Doubt(
        "obstacle = 'no_timestamps'",
        "the capture has no timestamps, so no rate or wait can be measured",
        is_of_any_size=True,
    ),
    Doubt(
        "obstacle = 'out_of_order'",
        "the records are far out of time order, so no rate or wait can be measured",
        is_of_any_size=True,
    ),
    Doubt(
        "obstacle = 'too_large'",
        "more data was missing or in flight at once than flowfit can track, so loss and reordering"
        " are not counted",
    ),
    Doubt(
        "multipath = 'shared'",
        "the connection is one of several subflows of Multipath TCP, so its size and rate are only"
        " a part of the whole transfer's, and the other subflows' data can fill its receive window",
        is_of_any_size=True,
    ),
    Doubt(
        "invalid_sack_acks > 0",
        "a firewall shifts the sequence numbers but not the SACK blocks, which makes SACK useless"
        " to the sender; turn off its sequence number randomization",
    ),
    Doubt(
        "inferred_length_packets > 0",
        "the capture truncated packets without recording their lengths; these were inferred from"
        " later sequence numbers, so packets that the capture missed cannot be detected",
    ),
    Doubt(
        "zero_window_s is null",
        "no ACKs were captured, so the window and the cause of a retransmission are not known",
    ),
    Doubt(
        "missed_bytes > unique_bytes / 100",
        "the capture missed over 1% of the bytes, so loss and reordering may be miscounted",
    ),
    Doubt(
        "zero_window_s is not null and rtt_min_s is null and obstacle is null",
        "the RTT could not be timed, so no throughput model applies",
    ),
    Doubt(
        "zero_window_s is not null and window_scale is null",
        "the handshake is missing, so the size of the receiver's window is not known",
    ),
    Doubt(
        "vantage in ('receiver', 'middle') and not timestamps",
        "the capture was not taken at the sender and has no TCP timestamps, so queueing delay may"
        " go unseen",
    ),
]
#: For each doubt, whether it is about the flow.
DOUBT_COLUMN = f"[{', '.join(doubt.sql for doubt in DOUBTS)}] as doubts"

#: Columns of `captures`, and what one and several of each are called. These lose information.
LOSSES = {
    "skipped_packets": ("unreadable packet", ""),
    "missed_segments": ("segment missed", "segments missed"),
    "reported_drops": ("packet dropped by the capture tool", "packets dropped by the capture tool"),
    "incomplete_datagrams": ("incomplete datagram", ""),
    "options_cut_packets": ("packet with options cut off", "packets with options cut off"),
    "untimed_packets": ("packet with no timestamp", "packets with no timestamps"),
    "one_direction_connections": ("connection seen one way only", "connections seen one way only"),
}
#: The analysis allows for these.
BLEMISHES = {
    "duplicate_packets": ("packet recorded twice", "packets recorded twice"),
    "time_disorder_packets": ("record out of time order", "records out of time order"),
    "acks_before_data": ("packet recorded after its ACK", "packets recorded after their ACKs"),
}
#: What `faults` reads.
FAULT_COLUMNS = [*LOSSES, *BLEMISHES, "unseen_bytes"]


def counted(capture: Row, names: Mapping[str, tuple[str, str]]) -> list[str]:
    return [units.count(capture[name], *nouns) for name, nouns in names.items() if capture[name]]


def faults(capture: Row) -> Iterator[str]:
    """Of a row of `captures`, or of the sums of several."""
    if found := counted(capture, LOSSES):
        yield f"Capture problems that weaken the findings: {listed(found)}."
    if size := capture["unseen_bytes"]:
        yield f"ACKs show {units.size(size)} of data in a direction that was not captured."
    if found := counted(capture, BLEMISHES):
        yield f"Capture problems that flowfit allowed for: {listed(found)}."


def protocol(name: str) -> str:
    return _PROTOCOLS.get(name) or name.upper().replace("IP_", "IP protocol ")


def not_analysed(wire_bytes: Mapping[str, int]) -> Iterator[str]:
    """`wire_bytes` are by `protocols.protocol`."""
    others = {name: size for name, size in wire_bytes.items() if name != "tcp" and size}
    whole, rest = sum(wire_bytes.values()), sum(others.values())
    if not rest or rest < LEAST_SHARE * whole:
        return
    main = sorted(others, key=lambda name: (-others[name], name))[:3]
    parts = [
        f"{units.size(others[name])} of {protocol(name)}"
        for name in main
        if others[name] >= LEAST_SHARE * whole or name == main[0]
    ]
    # Rounding must not claim that there is no TCP.
    share = min(rest / whole, 0.99) if rest < whole else 1
    said = f"{share:.0%} of the captured bytes were not analysed, since flowfit analyses only TCP"
    yield f"{said}: {'mainly ' * (len(parts) < len(others))}{listed(parts)}."


def notable(conversations: Sequence[Row], whole_bytes: int) -> list[Row]:
    """The rows of `conversations` that are more than noise, largest first."""
    large = (row for row in conversations if row["sent_bytes"] >= LEAST_SHARE * whole_bytes)
    return sorted(large, key=lambda row: (-row["sent_bytes"], row["first_frame"]))


def conversation(row: Row) -> str:
    said = f"{protocol(row['protocol'])} {words.endpoints(row)}: {units.size(row['sent_bytes'])}"
    if row["rate_bps"]:
        said += f" in {units.duration(row['duration_s'])}, which is {units.rate(row['rate_bps'])}"
    return said
