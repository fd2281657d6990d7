"""The time for which one end had the other's data and did not answer. Two causes share this."""

from flowfit.analysis.diagnosis import savings
from flowfit.analysis.diagnosis.flow import INITIAL_WINDOW_BYTES
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait
from flowfit.analysis.fitting.profile import MIN_RTO_S
from flowfit.base import units

#: A response may begin with a header or a TLS ticket and only then wait. If a turn has no more
#: pauses than this, they are a part of its thinking and not a rate of writing.
PAUSES_PER_TURN = 2
#: A flow with a turn in this share of its intervals is a dialogue.
DIALOGUE = 1 / 8
#: A wait that is this share of all is as good as the only one.
ONE = 0.9
#: No host answers sooner than about this.
HOST_S = 5e-5
WAITS = (Wait.THINK, Wait.UNACKED, Wait.PAUSE)


def waits_of(side: Side) -> list[Wait]:
    waits = [Wait.THINK]
    # An ACK that was not sent in time was lost, if the connection lost anything else.
    if not any(each.flow.retransmitted_segments for each in side.both):
        waits.append(Wait.UNACKED)
    if Wait.PAUSE in side.waits and side.peer and _pauses_to_think(side):
        waits.append(Wait.PAUSE)
    return waits


def _pauses_to_think(side: Side) -> bool:
    """Whether its pauses come at the start of its turns, and not all through a transfer."""
    flow, pauses_s = side.flow, side.left(Wait.PAUSE)
    if flow.unique_bytes <= INITIAL_WINDOW_BYTES:
        return True
    sent_before = flow.intervals.sent_bytes[: pauses_s.argmax()].sum()
    is_early = sent_before <= INITIAL_WINDOW_BYTES or flow.turns > DIALOGUE * len(pauses_s)
    is_one = flow.longest_s(Wait.PAUSE) >= ONE * pauses_s.sum()
    return bool(is_early and (is_one or flow.count_of(Wait.PAUSE) <= PAUSES_PER_TURN * flow.turns))


def saving(side: Side, taken_s: Floats) -> savings.Saving:
    """A queue on that end's side of the capture point passes for thinking. And a pause may have
    shrunk a congestion window (RFC 7661), which then had to open again."""
    flows = [each.flow for each in side.both]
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
    """As in "2.10 s in all before 3 requests (the longest wait 900 ms)"."""
    time_s, turns = float(taken_s.sum()), side.flow.turns
    longest_s, time = side.flow.longest_s(*WAITS), units.duration(time_s)
    if longest_s >= ONE * time_s:
        return f"{time} before {'an' if noun[0] == 'a' else 'a'} {noun}"
    some = f"before {turns:,} {noun}s" if turns > 1 else "between its messages"
    return f"{time} in all {some} (the longest wait {units.duration(longest_s)})"
