"""The time for which one end had the other's data and did not answer. Two causes share this."""

from flowfit.analysis.diagnosis import savings
from flowfit.analysis.diagnosis.evidence import Floats, Wait
from flowfit.analysis.diagnosis.side import Side

#: A response may begin with a header or a TLS ticket and only then wait. If a turn has no more
#: pauses than this, they are a part of its thinking and not a rate of writing.
PAUSES_PER_TURN = 2
#: And if it had sent no more than about an initial window before them.
HEADER_BYTES = 14_600


def waits_of(side: Side) -> list[Wait]:
    flow, peer = side.flow, side.peer
    waits = [Wait.THINK]
    # An ACK that was not sent in time was lost, if the connection lost anything else.
    if not (flow.retransmitted_segments or (peer and peer.flow.retransmitted_segments)):
        waits.append(Wait.UNACKED)
    pauses, turns = flow.count_of(Wait.PAUSE), int(flow.intervals.turns.sum())
    if Wait.PAUSE in side.waits and peer and turns:
        longest = side.left(Wait.PAUSE).argmax()
        is_early = (
            flow.intervals.sent_bytes[:longest].sum() <= HEADER_BYTES
            or turns > len(flow.busy_s) / 8
        )
        is_few = (
            pauses <= PAUSES_PER_TURN * turns
            or side.longest_s(Wait.PAUSE) > 0.8 * side.left(Wait.PAUSE).sum()
        )
        if is_early and is_few:
            waits.append(Wait.PAUSE)
    return waits


def saving(side: Side, taken_s: Floats) -> savings.Saving:
    """A queue on that end's side of the capture point passes for thinking, and a pause may have
    shrunk the congestion window (RFC 7661)."""
    turns = int(side.flow.intervals.turns.sum())
    other_s = side.connection.duration_s - float(taken_s.sum())
    return savings.removed(
        float(taken_s.sum()),
        turns * side.path.rtt_s / 4,
        other_s / 2 if turns > 1 else other_s / 20,
    )
