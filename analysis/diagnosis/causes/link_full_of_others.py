"""A transfer in the capture keeps a queue on a link, and small exchanges wait in it."""

import numpy as np

from flowfit.analysis.diagnosis import places, statistics
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.path.queues import Queue
from flowfit.analysis.diagnosis.savings import Saving
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait
from flowfit.base import units

WAITS = (Wait.TURN, Wait.THINK, Wait.UNACKED)
#: An exchange that took less than this share of the queue's delay did not wait in it, as under
#: fair queueing.
WAITED = 0.7
#: Another client's link may be shared if its queue is this share of each of so many round trips.
MOST_OF_IT, FEWEST_EXCHANGES = 0.6, 8


def _queue(side: Side) -> Queue | None:
    turns, trips_s = side.flow.intervals.turns, side.flow.time_in(*WAITS)
    for queue in side.others_queues():
        queued_s = queue.delay_s * turns
        fits = (trips_s >= WAITED * queued_s) & (queued_s >= MOST_OF_IT * trips_s)
        if queue.is_own_link or turns[fits].sum() >= FEWEST_EXCHANGES:
            return queue
    return None


def claim(side: Side) -> Floats | None:
    """The round trip shows in the turns of the end that is far from the capture point."""
    if side.flow.is_at_sender or not side.flow.turns or not (queue := _queue(side)):
        return None
    queued_s, left_s = queue.delay_s * side.flow.intervals.turns, side.left(*WAITS)
    shares = statistics.or_zero(
        statistics.ratio(
            np.minimum(queued_s, left_s - side.flow.intervals.turns * queue.rtt_s), left_s
        )
    )
    return side.take(WAITS, np.where(left_s >= WAITED * queued_s, shares.clip(0, 1), 0))


def explain(side: Side, taken_s: Floats) -> Explanation:
    turns = int(side.flow.intervals.turns[taken_s > 0].sum())
    trips = f"each of {turns:,} round trips" if turns > 1 else "a round trip"
    said = (
        "Another transfer in the capture filled a link on this path, and its queue added "
        f"{units.duration(taken_s.sum() / turns)} to {trips}."
    )
    if (queue := _queue(side)) and queue.is_own_link:
        return Explanation(said, side.frames_of(taken_s), "inferred")
    doubt = (
        "That transfer has a different client, so it may not share this path, and the delays may"
        " match by chance. To check, capture while that transfer is not running."
    )
    return Explanation(said, side.frames_of(taken_s), "uncertain", doubt)


def remedies(_: Side, taken_s: Floats) -> list[Remedy]:
    how = (
        "Twice the rate halves the queueing delay. To remove that delay, put `cake` or `fq_codel`"
        " ahead of the link, shaped to just under its rate, or limit the other transfer."
    )
    time_s = float(taken_s.sum())
    return [
        Remedy(
            "double_link", "double the link's rate", how, Saving(time_s / 2, 0, time_s, "at_most")
        )
    ]


CAUSE = Cause("link_full", "bottleneck", WAITS, claim, explain, remedies, places.of_queue)
