"""The program caps its data in flight, and the peer's messages release more: HTTP/2, SSH, SMB."""

from flowfit.analysis.diagnosis import rtt_remedy, savings, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait
from flowfit.base import units

#: Exchanges that follow each other at once, and carry this much each, are the blocks of one
#: transfer. SFTP's are 32 kB and HTTP/2's frames 16 kB, and each may end two waits.
BLOCK_BYTES, FEWEST_BLOCKS = 7500, 8
#: The messages that ask for them carry under this share of the data.
ASKING = 1 / 8
#: Fewer waits for a message may be those of a protocol's opening.
FEWEST_MESSAGES = 3
WAITS = (Wait.MESSAGE, Wait.TURN)


def _is_in_blocks(side: Side) -> bool:
    flow = side.flow
    turns = flow.turns + flow.count_of(Wait.MESSAGE)
    is_main = not side.peer or side.peer.flow.unique_bytes < ASKING * flow.unique_bytes
    if turns < FEWEST_BLOCKS or not is_main or flow.unique_bytes < BLOCK_BYTES * turns:
        return False
    thinking_s, turning_s = (
        sum(each.flow.time_in(*waits).sum() for each in side.both)
        for waits in ([Wait.THINK], WAITS)
    )
    # One block goes in one flight, unlike a download that needs slow start.
    return thinking_s < turning_s and flow.time_in(Wait.ACK).sum() < turning_s / 2


def claim(side: Side) -> Floats | None:
    if _is_in_blocks(side):
        taken_s = side.take_with_bursts(WAITS) + side.take_turns()
    elif (
        side.flow.count_of(Wait.MESSAGE) >= FEWEST_MESSAGES
        and side.flight_in(side.left(Wait.MESSAGE)) >= 2 * side.flow.segment_bytes
    ):
        taken_s = side.take_with_bursts([Wait.MESSAGE])
    else:
        return None
    return side.cap(CAUSE.name, CAUSE.limited_by, taken_s)


def explain(side: Side, taken_s: Floats) -> Explanation:
    count = side.flow.count_of(Wait.MESSAGE) + side.flow.turns
    said = (
        f"The {side.role} stopped {units.count(count, 'time')} until a message from the"
        f" {side.peer_role} arrived, although TCP's windows had room. That kept the data in"
        f" flight{wording.flight(side, taken_s)}.{wording.room(side, taken_s)}"
    )
    return Explanation(
        said, side.flow.frames([Wait.MESSAGE]) or side.flow.frames(WAITS), "inferred"
    )


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    needed = wording.needed_window(side)
    change = "enlarge the application's window" + (f" to {units.size(needed)}" if needed else "")
    how = (
        f"Have the {side.peer_role} allow more data at once: SETTINGS_INITIAL_WINDOW_SIZE and the"
        " connection's window in HTTP/2, `sftp -R` and `-B`, credits in SMB, or a database's fetch"
        " size."
    )
    larger = Remedy(
        "enlarge_application_window", change, how, savings.lifted(side, CAUSE.name, taken_s), needed
    )
    return [larger, rtt_remedy.for_a_window(side, CAUSE.name, taken_s)]


CAUSE = Cause("application_window", "application", WAITS, claim, explain, remedies)
