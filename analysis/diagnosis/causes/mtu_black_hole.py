"""Large packets vanish and small ones pass, and no ICMP message says so (RFC 2923)."""

import numpy as np

from flowfit.analysis.diagnosis import savings
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import STALLED, Floats, Wait
from flowfit.base import units

#: A segment of up to this size fits IPv6's least MTU, and so any path.
SAFE_BYTES = 1220
#: The sizes that stacks fall back to: Linux's tcp_base_mss and half of it, BSD's, and RFC 879's.
#: Options may take up to 52 bytes of each, with those of a segment that reports holes.
FALLBACK_BYTES, OPTION_BYTES = (1024, 512, 1200, 536), 52
#: They do so after two timeouts or more.
LEAST_S = 0.6
#: Away from the sender, the lost packets leave no trace but a silence of any kind.
WAITS = (*STALLED, Wait.PAUSE, Wait.THINK, Wait.UNACKED)


def _stall(side: Side) -> int | None:
    """At the sender: a stall that began on a large packet and ended on a small one, or never."""
    stalls, flow = side.flow.stalls, side.flow
    is_long = (stalls.retransmissions >= 2) & (stalls.first_bytes > SAFE_BYTES)
    shrank = (stalls.last_bytes > 0) & (stalls.last_bytes <= SAFE_BYTES)
    # The small packets of the handshake passed, and no large one ever did.
    peer_was_heard = (
        side.connection.outcome in ("stalled", "closed", "reset")
        and side.connection.handshake_retries is not None
    )
    never_passed = flow.intervals.delivered_bytes.sum() < 2 * SAFE_BYTES and peer_was_heard
    found = np.flatnonzero(
        (is_long & (shrank | never_passed)) | (stalls.has_shrunk & (stalls.duration_s >= LEAST_S))
    )
    return int(found[0]) if len(found) else None


def _silence(side: Side) -> int | None:
    """Beyond the hole: a long wait, after which the segments have a fallback's size."""
    rows = side.flow.waits
    short_of = np.subtract.outer(FALLBACK_BYTES, rows.to_segment_bytes)
    is_fallback = ((short_of >= 0) & (short_of <= OPTION_BYTES)).any(axis=0)
    is_early = (
        rows.to_frame <= side.flow.intervals.frame[:3].max()
        if len(side.flow.intervals.frame) > 2
        else True
    )
    found = np.flatnonzero(
        is_fallback & is_early & (rows.longest_s >= LEAST_S) & np.isin(rows.wait, WAITS)
    )
    is_repeated = (
        len(found)
        and rows.longest_s[found[0]] < side.flow.time_in(Wait(rows.wait[found[0]])).sum() / 2
    )
    return (
        int(found[0]) if len(found) and not is_repeated and side.flow.vantage != "sender" else None
    )


def claim(side: Side) -> Floats | None:
    if side.connection.duration_s < LEAST_S:
        return None
    intervals = side.flow.intervals
    if (stall := _stall(side)) is not None:
        start_ns, length_s = (column[stall] for column in side.flow.stalls[:2])
        return side.take(
            STALLED,
            (intervals.end_time_ns > start_ns)
            & (intervals.start_time_ns < start_ns + 1.01e9 * length_s),
        )
    if (row := _silence(side)) is not None:
        wait = Wait(side.flow.waits.wait[row])
        return side.take([wait], np.arange(len(intervals.frame)) == side.left(wait).argmax())
    return None


def explain(side: Side, taken_s: Floats) -> Explanation:
    time, stalls = units.duration(taken_s.sum()), side.flow.stalls
    if (stall := _stall(side)) is None:
        rows, row = side.flow.waits, _silence(side) or 0
        said = (
            f"Nothing came from the {side.role} for {time}, and then segments of only "
            f"{rows.to_segment_bytes[row]:.0f} bytes, as when a sender has given up on larger ones."
        )
        return Explanation(said, [int(rows.from_frame[row]), int(rows.to_frame[row])], "inferred")
    frames = [int(stalls.from_frame[stall]), int(stalls.to_frame[stall])]
    said = f"The {side.role} had no answer to its full-sized packets for {time}"
    if stalls.has_shrunk[stall] or 0 < stalls.last_bytes[stall] <= SAFE_BYTES:
        return Explanation(
            f"{said}, until it tried one of {stalls.last_bytes[stall]} bytes.", frames, "measured"
        )
    doubt = "The path may instead have failed just then. Try `ping -M do -s 1472` and a small ping."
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
    saving = savings.removed(float(taken_s.sum()), side.path.rtt_s, after_s * 0.8)._replace(
        bound="at_least"
    )
    return [Remedy("fix_mtu", "make the path's MTU known to the sender", how, saving)]


CAUSE = Cause("mtu_black_hole", "loss", WAITS, claim, explain, remedies)
