"""The time for which one end had the other's data and did not answer. Two causes share this."""

from flowfit.analysis.diagnosis import savings
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait
from flowfit.analysis.fitting.profile import MIN_RTO_S
from flowfit.base import units

#: A response may begin with a header or a TLS ticket and only then wait. If a turn has no more
#: pauses than this, they are a part of its thinking and not a rate of writing.
PAUSES_PER_TURN = 2
#: And if it had sent no more than about an initial window before them.
HEADER_BYTES = 14_600
#: No host answers sooner than about this.
HOST_S = 5e-5
WAITS = (Wait.THINK, Wait.UNACKED, Wait.PAUSE)


def waits_of(side: Side) -> list[Wait]:
    flow, peer = side.flow, side.peer
    waits = [Wait.THINK]
    # An ACK that was not sent in time was lost, if the connection lost anything else.
    if not (flow.retransmitted_segments or (peer and peer.flow.retransmitted_segments)):
        waits.append(Wait.UNACKED)
    pauses, turns = flow.count_of(Wait.PAUSE), flow.turns
    if Wait.PAUSE in side.waits and peer:
        longest = side.left(Wait.PAUSE).argmax()
        is_early = (
            flow.intervals.sent_bytes[:longest].sum() <= HEADER_BYTES
            or turns > len(flow.busy_s) / 8
        )
        is_few = (
            pauses <= PAUSES_PER_TURN * turns
            or side.flow.longest_s(Wait.PAUSE) > 0.8 * side.left(Wait.PAUSE).sum()
        )
        if (is_early and is_few) or flow.unique_bytes <= HEADER_BYTES:
            waits.append(Wait.PAUSE)
    return waits


def saving(side: Side, taken_s: Floats) -> savings.Saving:
    """A queue on that end's side of the capture point passes for thinking. And a pause may have
    shrunk a congestion window (RFC 7661), which then had to open again."""
    flows = [each.flow for each in (side, side.peer) if each]
    reopening_s = sum(float(flow.time_in(Wait.ACK, Wait.PACE, Wait.STREAM).sum()) for flow in flows)
    unsure_s = side.flow.turns * (side.path.rtt_s / 4 + HOST_S)
    time_s, turns = float(taken_s.sum()), side.flow.turns
    most_s = min(reopening_s, time_s) * (1 - 1 / max(1, turns))
    # Of that, the waits for ACKs are the likeliest to go.
    is_restarted = side.flow.longest_s(*WAITS) >= MIN_RTO_S + side.path.rtt_s
    likely_s = (
        min(most_s, sum(float(flow.time_in(Wait.ACK).sum()) for flow in flows)) / 2 * is_restarted
    )
    return savings.removed(time_s + likely_s, likely_s + unsure_s, most_s - likely_s + unsure_s / 8)


def said(side: Side, taken_s: Floats, noun: str) -> str:
    """As in "2.10 s before its 3 requests, and 900 ms at most"."""
    time_s, turns = float(taken_s.sum()), side.flow.turns
    longest_s, time = side.flow.longest_s(*WAITS), units.duration(time_s)
    if longest_s >= 0.9 * time_s:
        return f"{time} before {'an' if noun[0] == 'a' else 'a'} {noun}"
    some = f"over {turns:,} {noun}s" if turns > 1 else "between its messages"
    return f"{time} in all {some}, and {units.duration(longest_s)} at most"
