"""The time from the first SYN until data can flow. More than a round trip of it is a fault."""

import numpy as np

from flowfit.analysis.diagnosis import rtt_remedy, savings
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.legs import Place
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats
from flowfit.base import units

#: Without a retry, a handshake is late if it takes so many RTTs, and so long.
LATE_RTTS, LATE_S = 3, 0.1
HOW = (
    "Look for what drops or delays SYNs: a firewall or NAT whose table is full, or a server whose"
    " listen queue overflows (check `nstat TcpExtListenOverflows`; raise net.core.somaxconn and the"
    " backlog in listen())."
)


def excess_s(side: Side) -> float:
    rtt_s, time_s = side.flow.rtt_min_s or 0, side.handshake_s
    is_late = side.connection.handshake_retries or (
        rtt_s and time_s > max(LATE_RTTS * rtt_s, LATE_S)
    )
    return max(0, time_s - rtt_s) if is_late else 0


def claim(side: Side) -> Floats | None:
    """Its time lies before the first interval."""
    return np.array([side.handshake_s]) if side.handshake_s > 0 else None


def explain(side: Side, _: Floats) -> Explanation:
    said, retries = (
        f"The handshake took {units.duration(side.handshake_s)}",
        side.connection.handshake_retries,
    )
    if retries:
        said += f", since a SYN or SYN-ACK had to be sent again {units.count(retries, 'time')}"
    elif excess_s(side):
        said += f", although the minimum RTT is {units.duration(side.flow.rtt_min_s)}"
    return Explanation(f"{said}.", [side.connection.first_frame], "measured")


def remedies(side: Side, _: Floats) -> list[Remedy]:
    excess = excess_s(side)
    shorter = rtt_remedy.for_round_trips(side, side.handshake_s - excess, "Reuse connections.")
    if not excess:
        return [shorter]
    saving = savings.removed(excess, side.path.rtt_s, side.path.rtt_s / 2)
    return [Remedy("fix_handshake", "remove the handshake's delay", HOW, saving), shorter]


#: A flow that is slow for its handshake has the limit of its data.
def locate(side: Side, _: Floats) -> Place | None:
    legs = side.flow.legs
    return next((leg.place for leg in (*legs.data, *legs.acks) if leg.lost_syns), None)


CAUSE = Cause("handshake", "", (), claim, explain, remedies, locate)
