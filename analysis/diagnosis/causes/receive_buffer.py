"""The receiver's window is open but small."""

from flowfit.analysis.diagnosis import rtt_remedy, savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait
from flowfit.base import units


def claim(side: Side) -> Floats | None:
    return side.cap(CAUSE.name, CAUSE.limited_by, side.take_with_bursts([Wait.WINDOW]))


def explain(side: Side, taken_s: Floats) -> Explanation:
    largest = side.flow.receiver_window_max_bytes
    window = f"receive window of up to {units.size(largest)}" if largest else "receive window"
    said = (
        f"The {side.peer_role}'s {window} kept the data in"
        f" flight{wording.flight(side, taken_s, largest)}.{wording.room(side, taken_s)}"
    )
    frames, windows = side.flow.frames([Wait.WINDOW]), side.flow.intervals.window_max
    if side.has_handshake:
        return Explanation(said, frames, "measured")
    if (
        statistics.least(windows) < statistics.most(windows) / 2
        or side.flow.intervals.flight_bytes[0] < side.flight_in(taken_s) / 2
    ):
        return Explanation(said, frames, "inferred")
    doubt = (
        "A program that reads slowly looks the same once its buffer is full. A capture from the"
        " start would tell them apart."
    )
    return Explanation(said, frames, "uncertain", doubt)


def enlarged(side: Side, cause: str, taken_s: Floats, how: str) -> list[Remedy]:
    needed = wording.needed_window(side)
    change = "enlarge the receive window" + (f" to {units.size(needed)}" if needed else "")
    larger = Remedy("enlarge_window", change, how, savings.lifted(side, cause, taken_s), needed)
    return [larger, rtt_remedy.for_a_window(side, cause, taken_s)]


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    needed = wording.needed_window(side)
    # Linux counts its overhead against the buffer, which may take half.
    value = f"{2 * needed} or more" if needed else "several times the window"
    how = (
        f"On the {side.peer_role}, remove any SO_RCVBUF, which turns autotuning off, and set the"
        f" third value of net.ipv4.tcp_rmem to {value}. On Windows, set autotuninglevel=normal."
    )
    return enlarged(side, CAUSE.name, taken_s, how)


CAUSE = Cause("receive_buffer", "receiver_window", [Wait.WINDOW], claim, explain, remedies)
