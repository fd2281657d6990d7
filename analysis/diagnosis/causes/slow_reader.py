"""The receiving program lets its buffer fill, so the window shrinks or closes."""

import numpy as np

from flowfit.analysis.diagnosis import savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Mask, Wait
from flowfit.base import units

#: A window below this share of the largest so far has unread data taking its room. Linux changes
#: its estimate of the overhead by less.
SHRUNK = 0.55
#: ACKs that wait for this share of the RTT on average are not merely delayed for a second segment.
HELD_RTTS = 0.1
#: The share of the time under a full window from which the reader is behind for good.
OFTEN = 0.2
WAITS = (Wait.ZERO_WINDOW, Wait.WINDOW)


def _is_backed_up(side: Side) -> Mask:
    """The intervals in which the buffer held unread data."""
    flow, intervals = side.flow, side.flow.intervals
    has_shrunk = intervals.window_min < SHRUNK * np.fmax.accumulate(intervals.window_max)
    # Linux holds its ACK back until the program has read enough to move the window on.
    per_ack_s = statistics.ratio(2 * flow.segment_bytes * flow.own_s, intervals.sent_bytes)
    is_held = flow.is_at_receiver & (
        intervals.downstream_s >= np.fmax(2 * per_ack_s, HELD_RTTS * side.path.rtt_s)
    )
    # Data that waits behind a hole takes room too.
    return np.asarray((has_shrunk | is_held) & (intervals.retransmitted_bytes == 0))


def claim(side: Side) -> Floats | None:
    closed_s = side.take_with_bursts([Wait.ZERO_WINDOW])
    is_backed_up, held_s = _is_backed_up(side), side.left(Wait.WINDOW) + closed_s
    if held_s[is_backed_up].sum() > held_s.sum() / 2:
        closed_s = closed_s + side.take_with_bursts([Wait.WINDOW])
        if held_s.sum() >= OFTEN * side.flow.busy_s.sum():
            # A reader that is behind for good sets the rate between the closings too.
            closed_s = closed_s + side.take(
                [Wait.ACK, Wait.PACE, Wait.STREAM], is_backed_up & ~side.path.link.is_full
            )
    return side.cap(CAUSE.name, CAUSE.limited_by, closed_s)


def explain(side: Side, taken_s: Floats) -> Explanation:
    flow, reader = side.flow, side.peer_role
    if flow.zero_window_s:
        said = (
            f"The {reader} advertised a zero window for {units.duration(flow.zero_window_s)} in all"
        )
    else:
        least = statistics.median(flow.intervals.window_min, taken_s) / statistics.most(
            flow.intervals.window_max
        )
        said = f"The {reader}'s receive window shrank to {units.percent(least)} of its largest size"
    if side.connection.stalled_s and flow.intervals.window_min[-1] == 0:
        said += ", and never reopened it: its program had stopped reading."
    elif side.flow.longest_s(Wait.ZERO_WINDOW) >= taken_s.sum() / 4:
        longest_s = min(flow.zero_window_s or 0, flow.longest_s(Wait.ZERO_WINDOW))
        said += f", since its program stopped reading for up to {units.duration(longest_s)}."
    else:
        said += (
            ", since its program read at only"
            f" {units.rate(side.rate_in(taken_s))}.{wording.room(side, taken_s)}"
        )
    return Explanation(
        said, side.flow.frames(WAITS), "measured" if flow.zero_window_s else "inferred"
    )


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = (
        f"Find what keeps the {side.peer_role}'s program from reading its socket, such as its disk"
        " or CPU; `ss -tm` shows the unread data as Recv-Q. A larger buffer would only fill later."
    )
    return [
        Remedy(
            "read_faster",
            f"have the {side.peer_role} read faster",
            how,
            savings.lifted(side, CAUSE.name, taken_s),
        )
    ]


CAUSE = Cause("slow_reader", "receiver_window", WAITS, claim, explain, remedies)
