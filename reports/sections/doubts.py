"""The faults of a capture that weaken what is found of a flow."""

from typing import NamedTuple


class Doubt(NamedTuple):
    """A fault of a capture, as a condition on `flows`, and what it costs."""

    sql: str
    words: str


DOUBTS = [
    Doubt(
        "fast_retransmit_episodes is null",
        "no ACKs were captured, so the window and the cause of a retransmission are not known",
    ),
    Doubt(
        "missed_bytes > unique_bytes / 100",
        "the capture missed over 1% of the bytes, so loss and reordering may be miscounted",
    ),
    Doubt(
        "fast_retransmit_episodes is not null and rtt_min_s is null",
        "the RTT could not be timed, so no model applies",
    ),
    Doubt(
        "fast_retransmit_episodes is not null and window_scale is null",
        "the handshake is missing, so the size of the receiver's window is not known",
    ),
    Doubt(
        "vantage in ('receiver', 'middle') and not timestamps",
        "the capture is away from the sender and has no TCP timestamps, which can hide a queue",
    ),
]
#: For each doubt, whether it is about the flow.
DOUBT_COLUMN = f"[{', '.join(doubt.sql for doubt in DOUBTS)}] as doubts"
