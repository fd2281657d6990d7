"""Without the window scale option (RFC 7323), the receiver's window cannot pass 64 KiB."""

from flowfit.analysis.diagnosis import statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.causes import receive_buffer
from flowfit.analysis.diagnosis.legs import Place
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait

#: Stacks round the largest window down to whole segments. A smaller one is the buffer's doing.
NEAR_THE_MOST = 60_000
#: The window field has 16 bits.
LARGEST_UNSCALED = 65_535


def claim(side: Side) -> Floats | None:
    flow = side.flow
    is_unscaled = flow.window_scale == flow.largest_scale == 0
    if not (is_unscaled and statistics.most(flow.intervals.window_max) >= NEAR_THE_MOST):
        return None
    return side.cap(CAUSE.name, CAUSE.limited_by, side.take_with_bursts([Wait.WINDOW]))


def explain(side: Side, taken_s: Floats) -> Explanation:
    said = (
        f"The {side.peer_role}'s window is not scaled, so it cannot exceed 65,535 bytes. That kept"
        f" the data in flight{wording.flight(side, taken_s, LARGEST_UNSCALED)}."
        + wording.room(side, taken_s)
    )
    if side.flow.legs.rewriting("window_scale"):
        said += " A device on the path changed the window scale option in the handshake."
    elif not side.has_handshake:
        doubt = "A receive buffer of that size looks the same. To check, capture the handshake too."
        return Explanation(said, side.flow.frames([Wait.WINDOW]), "uncertain", doubt)
    return Explanation(
        said, [side.connection.first_frame, *side.flow.frames([Wait.WINDOW])], "measured"
    )


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = (
        "Set net.ipv4.tcp_window_scaling=1 at both ends, and set any SO_RCVBUF before connecting."
        " If the option leaves one end in its SYN and does not reach the other, a firewall"
        " strips it."
    )
    if side.flow.legs.rewriting("window_scale"):
        how = (
            "Have the firewall or proxy between those capture points pass TCP's window scale option"
            " unchanged."
        )
    return receive_buffer.enlarged(side, CAUSE.name, taken_s, how)


def locate(side: Side, _: Floats) -> Place | None:
    leg = side.flow.legs.rewriting("window_scale")
    return leg.place if leg else None


CAUSE = Cause(
    "no_window_scaling", "receiver_window", [Wait.WINDOW], claim, explain, remedies, locate
)
