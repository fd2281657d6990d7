"""The congestion window starts small and doubles each round trip, at first and after a pause."""

import math

import numpy as np

from flowfit.analysis.diagnosis import rtt_remedy, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.path.delay import SWELLS
from flowfit.analysis.diagnosis.path.queues import NOTICEABLE_S
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait
from flowfit.base import units

WAITS = (Wait.ACK, Wait.REFILL, Wait.PACE, Wait.STREAM)
#: A response's first round trip is a part of its slow start, and so are the one or two of a TLS
#: handshake before it. That holds if they take no more than so many times the rest.
TURNS = 4


def claim(side: Side) -> Floats | None:
    flow = side.flow
    is_opening = flow.is_opening
    if flow.retransmitted_segments:
        is_opening = is_opening & ~side.path.after(
            ~flow.reductions.is_spurious & flow.reductions.is_timeout
        )
    waiting_s = side.left(*WAITS[:3])[is_opening].sum()
    taken_s = side.take(WAITS, is_opening)
    opening_s = max(waiting_s, taken_s.sum() / 2)
    turning_s = sum(each.left(Wait.TURN) @ each.weights for each in side.both)
    if (
        flow.unique_bytes > 2 * flow.segment_bytes
        and opening_s >= side.path.rtt_s / 2
        and 0 < turning_s <= TURNS * opening_s
    ):
        taken_s = taken_s + side.take_turns()
    return taken_s


def explain(side: Side, taken_s: Floats) -> Explanation:
    flow, time_s = side.flow, float(taken_s.sum())
    shares = np.nan_to_num(statistics.ratio(taken_s, flow.flowing_s), nan=1).clip(0, 1)
    size = round((shares * (taken_s > 0)) @ flow.intervals.sent_bytes)
    said = (
        f"The {side.role}'s congestion window was still growing, so {units.size(size)} took"
        f" {units.duration(time_s)}"
    )
    # With delayed ACKs, the window grows by half in each. More of them had a longer RTT.
    most = flow.turns + 1 + math.log(1 + size / flow.segment_bytes, 1.5)
    if flow.rtt_min_s and 1.5 <= time_s / flow.rtt_min_s <= most:
        said += (
            f", about {time_s / flow.rtt_min_s:.0f} round trips of {units.duration(flow.rtt_min_s)}"
        )
    said, path = f"{said}.{wording.room(side, taken_s)}", side.path
    longest_s = statistics.most(path.delay.standing_s)
    if longest_s >= max(SWELLS * path.rtt_s, NOTICEABLE_S) and not path.link.is_full.any():
        doubt = (
            f"The RTT varied by {units.duration(longest_s)} although this flow did not fill the"
            " link, so much of the time may have been spent queued behind other traffic."
            f" {wording.ALL_TRAFFIC}"
        )
        return Explanation(said, side.frames_of(taken_s), "uncertain", doubt)
    return Explanation(said, side.frames_of(taken_s), "measured")


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    link = side.path.link.rate_bps if len(taken_s) > 1 else None
    # The last rounds may take as long as the link needs.
    sending_s = (
        min(float(taken_s.sum()), 8 * side.bytes_in(taken_s) / link.value)
        if link and link.value
        else 0
    )
    also = (
        "Or save round trips: reuse connections, raise initcwnd with `ip route change`, and set"
        " net.ipv4.tcp_slow_start_after_idle=0."
    )
    return [rtt_remedy.for_round_trips(side, float(taken_s.sum()) - sending_s / 2, also)]


CAUSE = Cause("slow_start", "slow_start", WAITS, claim, explain, remedies)
