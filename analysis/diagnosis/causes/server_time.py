"""The server has the request and has not yet answered."""

from flowfit.analysis.diagnosis import thinking
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.evidence import Floats, Wait
from flowfit.analysis.diagnosis.side import Side
from flowfit.base import units

WAITS = (Wait.THINK, Wait.UNACKED, Wait.PAUSE)


def claim(side: Side) -> Floats | None:
    return None if side.is_client else side.take(thinking.waits_of(side))


def explain(side: Side, taken_s: Floats) -> Explanation:
    time_s, turns = float(taken_s.sum()), int(side.flow.intervals.turns.sum())
    longest_s = min(time_s, side.longest_s(*WAITS))
    if not side.flow.unique_bytes:
        said = f"The server acknowledged the request, and had not answered when the client gave up {units.duration(time_s)} later."
    elif turns > 1 and longest_s < 0.9 * time_s:
        said = f"The server took {units.duration(time_s)} over {turns:,} answers, and {units.duration(longest_s)} over the slowest."
    else:
        said = f"The server took {units.duration(longest_s)} to answer, beyond the round trip."
    if side.flow.rtt_min_s:
        return Explanation(said, side.frames(WAITS), "measured")
    doubt = "The capture does not show the RTT, which may be a part of that. One with the handshake would."
    return Explanation(said, side.frames(WAITS), "uncertain", doubt)


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = "The network is not at fault. Look in the server's logs for what it did at those times: a database, a backend, a DNS lookup or a queue of requests."
    return [
        Remedy(
            "answer_faster", "have the server answer at once", how, thinking.saving(side, taken_s)
        )
    ]


CAUSE = Cause("server_time", "application", WAITS, claim, explain, remedies)
