"""The time that no cause explains."""

from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait
from flowfit.base import units


def claim(side: Side) -> Floats | None:
    return side.take(list(Wait))


def claim_one_way(side: Side) -> Floats | None:
    """With no packets from the receiver, only a retransmission timer shows what it is."""
    return None if side.flow.has_acks else side.take([wait for wait in Wait if wait != Wait.TIMER])


def explain(side: Side, taken_s: Floats) -> Explanation:
    flow, frames = side.flow, side.frames_of(taken_s)
    flights = flow.intervals.flight_bytes[taken_s > 0]
    if not flow.has_acks:
        said = "The capture has only one direction, so it does not show what the sender waited for."
        doubt = "To find out, capture both directions."
        if count := flow.retransmitted_segments:
            doubt += (
                f" The {side.role} retransmitted {units.count(count, 'packet')}, so loss or"
                " reordering may be the cause."
            )
        return Explanation(said, frames, "uncertain", doubt)
    if (
        flow.rtt_min_s
        and len(flights) > 3
        and flights[-1:].max() > flights[0]
        and not flow.retransmitted_segments
    ):
        said = (
            f"The {side.role} had left slow start without a loss, and its data in flight grew only"
            f" slowly, from {units.size(int(flights[0]))} to {units.size(int(flights.max()))}."
        )
        doubt = (
            "HyStart (Linux's early exit from slow start), an ssthresh cached from an earlier"
            " connection, or delay-based congestion control can cause that. To check, run `ss -ti`"
            " at the sender."
        )
        return Explanation(said, frames, "uncertain", doubt)
    said = (
        f"The {side.role} sent at {units.rate(side.rate_in(taken_s))}, and the capture does not"
        " show what held it back."
    )
    doubt = "A capture at the sender that includes the handshake may show more."
    return Explanation(said, frames, "uncertain", None if flow.is_at_sender else doubt)


def remedies(_side: Side, _taken_s: Floats) -> list[Remedy]:
    return []


CAUSE = Cause("unknown", "unknown", list(Wait), claim, explain, remedies)
ONE_WAY = CAUSE._replace(claim=claim_one_way)
