"""The server has the request and has not yet answered."""

from flowfit.analysis.diagnosis import thinking
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait
from flowfit.analysis.diagnosis.thinking import WAITS
from flowfit.base import units

#: Keep-alives and long polls come this far apart or more, and few clients wait as long. Nor do
#: the parts of one answer come further apart than the second.
UNASKED_S, BETWEEN_PARTS_S = 10, 1

CURE = (
    "answer_faster",
    "have the server answer without delay",
    (
        "The network is not at fault. Look in the server's logs for what it did at those times: a"
        " database, a backend, a DNS lookup or a queue of requests."
    ),
)


def claim(side: Side) -> Floats | None:
    return None if side.is_client else side.take(thinking.waits_of(side))


def explain(side: Side, taken_s: Floats) -> Explanation:
    frames = side.flow.frames(WAITS)
    if not side.flow.unique_bytes:
        said = (
            "The server acknowledged the client's data, and had not answered when the client"
            f" closed {units.duration(taken_s.sum())} later."
        )
        return Explanation(said, frames, "uncertain", "The protocol may need no answer.")
    said = f"Not counting network delay, the server took {thinking.said(side, taken_s, 'answer')}."
    if not side.flow.rtt_min_s:
        return Explanation(
            said,
            frames,
            "uncertain",
            "The capture does not show the RTT, so that time may include network delay. To check,"
            " capture the handshake too.",
        )
    is_unasked = side.flow.count_of(Wait.PAUSE) > side.flow.turns and (
        side.flow.longest_s(Wait.PAUSE) >= BETWEEN_PARTS_S
    )
    if is_unasked or side.flow.longest_s(*WAITS) >= UNASKED_S:
        return Explanation(
            said,
            frames,
            "uncertain",
            "A message this late may be a notification or a keep-alive that nobody was waiting"
            " for.",
        )
    return Explanation(said, frames, "measured")


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    return [Remedy(*CURE, thinking.saving(side, taken_s))]


CAUSE = Cause("server_time", "application", WAITS, claim, explain, remedies)
