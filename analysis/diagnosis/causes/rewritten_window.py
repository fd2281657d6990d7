"""A device on the path lowers the window in the ACKs, as TCP rate control does (Wei et al.,
"Assessing and Improving TCP Rate Shaping over Edge Gateways"). Only captures on both sides of it
show that."""

from flowfit.analysis.diagnosis import savings, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.legs import Leg, Place
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait
from flowfit.base import units


def _leg(side: Side) -> Leg | None:
    return next((leg for leg in side.flow.legs.acks if leg.lowered_windows), None)


def claim(side: Side) -> Floats | None:
    if not _leg(side):
        return None
    return side.cap(CAUSE.name, CAUSE.limited_by, side.take_with_bursts([Wait.WINDOW]))


def explain(side: Side, taken_s: Floats) -> Explanation:
    leg = _leg(side)
    assert leg
    size = f" to about {units.size(leg.lowered_window_bytes)}" if leg.lowered_window_bytes else ""
    said = (
        f"A device on the path lowered the {side.peer_role}'s receive window{size} in"
        f" {units.count(leg.lowered_windows, 'packet')}. That kept the data in"
        f" flight{wording.flight(side, taken_s)}."
    )
    return Explanation(said, side.flow.frames([Wait.WINDOW]), "measured")


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = (
        "Look for a traffic shaper or WAN optimizer that controls TCP's rate, and raise this"
        " traffic's share there. A larger receive buffer will not help."
    )
    saving = savings.lifted(side, CAUSE.name, taken_s)
    return [Remedy("stop_rewriting", "stop the rewriting of the window", how, saving)]


def locate(side: Side, _: Floats) -> Place | None:
    leg = _leg(side)
    return leg.place if leg else None


CAUSE = Cause(
    "rewritten_window", "receiver_window", [Wait.WINDOW], claim, explain, remedies, locate
)
