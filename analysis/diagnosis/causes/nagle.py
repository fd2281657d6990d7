"""A small write waits until the one before it is acknowledged (RFC 896), often by a delayed ACK."""

from flowfit.analysis.diagnosis import rtt_remedy, savings, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait

#: A write may follow an ACK by chance. Up to this share of a program's own pauses end so.
BY_CHANCE = 0.5
#: An ACK that is this much later than the RTT was delayed. Linux's least delay is 40 ms.
DELAYED_S = 0.03


def claim(side: Side) -> Floats | None:
    count, others = side.flow.count_of(Wait.NAGLE), side.flow.count_of(Wait.PAUSE, Wait.REFILL)
    return side.take([Wait.NAGLE]) if count > BY_CHANCE * others else None


def explain(side: Side, taken_s: Floats) -> Explanation:
    count, time_s = side.flow.count_of(Wait.NAGLE), float(taken_s.sum())
    waits = wording.waits(count, time_s, side.flow.longest_s(Wait.NAGLE))
    said = (
        f"The {side.role} held a small write back until the previous one was acknowledged, {waits}."
    )
    if time_s / count >= side.path.rtt_s + DELAYED_S:
        said += f" The {side.peer_role} delayed those ACKs."
    if count > 2:
        return Explanation(said, side.flow.frames([Wait.NAGLE]), "inferred")
    doubt = (
        "The program may have written the data just as the ACK arrived. To check, capture more"
        " requests and responses."
    )
    return Explanation(said, side.flow.frames([Wait.NAGLE]), "uncertain", doubt)


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = f"Set TCP_NODELAY on the {side.role}'s socket, or write each message with one call."
    # The program may have taken a part of each wait to make its second write.
    saving = savings.removed(
        float(taken_s.sum()), side.flow.count_of(Wait.NAGLE) * side.path.rtt_s / 2
    )
    return [
        Remedy(
            "disable_nagle",
            f"turn off Nagle's algorithm at the {side.role}",
            how,
            saving._replace(is_idle=False),
        ),
        rtt_remedy.for_round_trips(
            side, min(float(taken_s.sum()), side.flow.count_of(Wait.NAGLE) * side.path.rtt_s)
        ),
    ]


CAUSE = Cause("nagle", "application", [Wait.NAGLE], claim, explain, remedies)
