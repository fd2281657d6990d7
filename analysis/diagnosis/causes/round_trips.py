"""Small exchanges go one at a time, and each takes a round trip."""

from flowfit.analysis.diagnosis import rtt_remedy
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait
from flowfit.base import units

WAITS = (Wait.TURN, Wait.MESSAGE)


def claim(side: Side) -> Floats | None:
    # With the time to send a response that needed no more than its one flight.
    intervals = side.flow.intervals
    is_one_flight = (intervals.turns > 0) & (side.left(Wait.ACK, Wait.PACE, Wait.REPAIR) == 0)
    return side.take(WAITS) + side.take([Wait.STREAM], is_one_flight)


def sentence(exchanges: int, size: int, rtt_s: float | None) -> str:
    trip = f"a round trip of at least {units.duration(rtt_s)}" if rtt_s else "a round trip"
    if exchanges > 1:
        return (
            f"{exchanges:,} request-response exchanges of {units.size(size // exchanges)} on"
            f" average ran one after another, and each took {trip}."
        )
    return f"The one request-response exchange of {units.size(size)} took {trip}."


def explain(side: Side, _: Floats) -> Explanation:
    size = side.flow.unique_bytes + (side.peer.flow.unique_bytes if side.peer else 0)
    said = sentence(side.connection.exchanges, size, side.flow.rtt_min_s)
    return Explanation(said, side.flow.frames(WAITS), "measured")


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    also = "Or save round trips by batching or pipelining the requests." * (
        side.connection.exchanges > 2
    )
    return [rtt_remedy.for_round_trips(side, float(taken_s.sum()), also)]


CAUSE = Cause("round_trips", "application", (*WAITS, Wait.STREAM), claim, explain, remedies)
