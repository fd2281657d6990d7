"""Large packets vanish and small ones pass, and no ICMP message says so (RFC 2923)."""

import numpy as np

from flowfit.analysis.diagnosis import places, savings
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import STALLED, Floats, Ints, Mask, Wait, selector
from flowfit.base import units

#: A segment of up to this size fits IPv6's least MTU, and so any path.
SAFE_BYTES = 1220
#: The sizes that stacks fall back to: Linux's tcp_base_mss and half of it, BSD's, and RFC 879's.
#: Options may take up to 52 bytes of each, with those of a segment that reports holes.
FALLBACK_BYTES, OPTION_BYTES = (1024, 512, 1200, 536), 52
#: They do so after two timeouts or more.
LEAST_S = 0.6
#: The first large packet is sent within so many intervals.
EARLY_INTERVALS = 3
#: Away from the sender, the lost packets leave no trace but a silence of any kind.
WAITS = (*STALLED, Wait.PAUSE, Wait.THINK, Wait.UNACKED)


def _is_fallback(sizes: Floats | Ints) -> Mask:
    short_by = np.subtract.outer(FALLBACK_BYTES, sizes)
    return np.asarray(((short_by >= 0) & (short_by <= OPTION_BYTES)).any(axis=0))


def _stall(side: Side) -> int | None:
    """At the sender: a stall that began on a large packet and ended on a smaller one, or never."""
    stalls, delivered = side.flow.stalls, side.flow.intervals.delivered_bytes.sum()
    backed_off = (stalls.retransmissions >= 2) & (stalls.first_bytes > SAFE_BYTES)
    # The small packets of the handshake passed, and no large one ever did.
    never_passed = (
        side.has_handshake and side.connection.stalled_s > 0 and delivered < side.flow.segment_bytes
    )
    is_found = stalls.has_shrunk | (backed_off & (_is_fallback(stalls.last_bytes) | never_passed))
    return next(iter(np.flatnonzero(is_found & (stalls.duration_s >= LEAST_S)).tolist()), None)


def _silence(side: Side) -> int | None:
    """Beyond the hole: one long wait near the start, and then segments of a fallback's size."""
    flow, rows = side.flow, side.flow.waits
    is_early = flow.intervals.frame.searchsorted(rows.to_frame, "right") <= EARLY_INTERVALS
    is_only = rows.longest_s >= flow.intervals.waits_s.sum(axis=0)[rows.wait] / 2
    is_long = (selector(*WAITS)[rows.wait] > 0) & (rows.longest_s >= LEAST_S) & is_only
    is_found = is_long & is_early & _is_fallback(rows.to_segment_bytes) & (not flow.is_at_sender)
    return next(iter(np.flatnonzero(is_found).tolist()), None)


def claim(side: Side) -> Floats | None:
    if side.flow.longest_s(*WAITS) < LEAST_S / 2:
        return None
    if (stall := _stall(side)) is not None:
        return side.take(STALLED, side.flow.during_stalls([stall]))
    if (row := _silence(side)) is not None:
        wait = Wait(side.flow.waits.wait[row])
        return side.take([wait], side.left(wait) == side.left(wait).max())
    return None


def explain(side: Side, taken_s: Floats) -> Explanation:
    time, stalls = units.duration(taken_s.sum()), side.flow.stalls
    if (stall := _stall(side)) is None:
        rows, row = side.flow.waits, _silence(side) or 0
        said = (
            f"Nothing came from the {side.role} for {time}, and then segments of only"
            f" {rows.to_segment_bytes[row]:.0f} bytes. A sender falls back to that size when its"
            " larger packets get no ACK."
        )
        return Explanation(said, [int(rows.from_frame[row]), int(rows.to_frame[row])], "inferred")
    frames = [int(stalls.from_frame[stall]), int(stalls.to_frame[stall])]
    said = f"The {side.role} got no ACK for its full-sized packets for {time}"
    if stalls.has_shrunk[stall] or _is_fallback(stalls.last_bytes)[stall]:
        return Explanation(
            f"{said}, until it tried one of {stalls.last_bytes[stall]} bytes.", frames, "measured"
        )
    doubt = (
        "The path may instead have failed altogether at that moment. To check, compare `ping -M do"
        " -s 1472` with a small ping."
    )
    return Explanation(
        f"{said}, although the small packets before them had passed.", frames, "uncertain", doubt
    )


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = (
        'Let ICMP "fragmentation needed" and "packet too big" messages through, or clamp the MSS '
        "where the path narrows (`-j TCPMSS --clamp-mss-to-pmtu`). `tracepath` finds that place."
    )
    # The timeouts also left the window small, which slowed what followed.
    after_s = side.connection.duration_s - float(taken_s.sum())
    saving = savings.removed(float(taken_s.sum()), side.path.rtt_s, after_s)._replace(
        bound="at_least"
    )
    return [Remedy("fix_mtu", "make the path's MTU known to the sender", how, saving)]


CAUSE = Cause("mtu_black_hole", "loss", WAITS, claim, explain, remedies, places.of_stalls)
