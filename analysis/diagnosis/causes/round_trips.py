"""Small exchanges go one at a time, and each takes a round trip."""

from flowfit.analysis.diagnosis import rtt_remedy
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.evidence import Floats, Wait
from flowfit.analysis.diagnosis.side import Side
from flowfit.base import units

WAITS = (Wait.TURN, Wait.MESSAGE)


def claim(side: Side) -> Floats | None:
    # With the time to send a response that needed no more than its one flight.
    intervals = side.flow.intervals
    is_one_flight = (intervals.turns > 0) & (side.left(Wait.ACK, Wait.PACE, Wait.REPAIR) == 0)
    return side.take(WAITS) + side.take([Wait.STREAM], is_one_flight)


def explain(side: Side, _: Floats) -> Explanation:
    count, rtt_s = side.connection.exchanges, side.flow.rtt_min_s
    trip = f"a round trip of {units.duration(rtt_s)}" if rtt_s else "a round trip"
    size = side.flow.unique_bytes + (side.peer.flow.unique_bytes if side.peer else 0)
    if count > 1:
        said = f"{count:,} exchanges of {units.size(size // count)} on average went one at a time, and each took {trip}."
    else:
        said = f"Its one exchange of {units.size(size)} took {trip}."
    return Explanation(said, side.frames(WAITS), "measured")


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    also = "Or need fewer round trips: batch or pipeline the requests." * (
        side.connection.exchanges > 2
    )
    return [rtt_remedy.for_round_trips(side, float(taken_s.sum()), also)]


CAUSE = Cause("round_trips", "application", (*WAITS, Wait.STREAM), claim, explain, remedies)
