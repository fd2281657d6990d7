"""Bursts overflow a short queue on a link that is not full, so losses lie at the ends of bursts."""

import math

import numpy as np

from flowfit.analysis.diagnosis import places, rtt_remedy, savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.legs import QUEUES, Element
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import SENDING, STALLED, Floats
from flowfit.base import units

#: A random loss has a uniform rank in its burst. The mean rank must be this many of its standard
#: errors above a half, and this high.
SURPRISE, LATE = 2.5, 0.75
#: No queue holds fewer segments than this, so no loss comes earlier in a burst.
SHORTEST_QUEUE = 4
#: A short queue holds no more than a TSO burst or two.
LONGEST_QUEUE = 64
#: A queue that holds this share of a round trip keeps a link nearly full under any sender.
SHALLOW = 0.5


def _queue_segments(side: Side) -> float:
    """How far into a burst the earliest losses came."""
    places = side.path.at_episodes(side.flow.drops.burst_bytes)
    return statistics.quantiles(places, np.ones(len(places)), 0.25)[0] / side.flow.segment_bytes


def is_at_one_place(side: Side) -> bool:
    """Whether bursts overflowed after the same number of packets, as they do in a queue."""
    places = side.path.at_episodes(side.flow.drops.burst_bytes) / side.flow.segment_bytes
    low, high = statistics.quantiles(places, np.ones(len(places)), 0.25, 0.75)
    return len(places) >= 2 and SHORTEST_QUEUE < low <= LONGEST_QUEUE and high <= low + 1


def _is_late(side: Side) -> bool:
    ranks = side.path.at_episodes(side.flow.drops.burst_rank)
    ranks = ranks[np.isfinite(ranks)]
    if len(ranks) < 3 or not _queue_segments(side) >= SHORTEST_QUEUE:
        return False
    return bool(ranks.mean() >= max(LATE, 0.5 + SURPRISE / math.sqrt(12 * len(ranks))))


def _overflowed_link(side: Side) -> Element | None:
    """The link that dropped most of what was lost, if captures on both sides of it show that the
    flow's own packets had filled a queue that is shorter than its pipe."""
    link = side.flow.legs.overflowed(side.flow.loss_rate or 0)
    return link if link and (link.delay_s or 0) < SHALLOW * side.path.rtt_s else None


def claim(side: Side) -> Floats | None:
    is_inferred = len(side.flow.drops.frame) >= 2 and (_is_late(side) or is_at_one_place(side))
    if not (is_inferred or _overflowed_link(side)):
        return None
    side.are_losses_explained = True
    return side.take((*SENDING, *STALLED), side.path.latest_reduction >= 0)


def explain(side: Side, taken_s: Floats) -> Explanation:
    if link := _overflowed_link(side):
        said = (
            f"The {side.role} {wording.loss(side)} when its bursts overflowed a queue of"
            f" {link.buffer_segments:.0f} segments, while it averaged only"
            f" {units.rate(side.rate_in(taken_s))}.{wording.room(side, taken_s)}"
        )
        return Explanation(said, wording.first_drops(side), "measured")
    said = (
        f"The {side.role} {wording.loss(side)}, nearly always at the end of a burst of over"
        f" {_queue_segments(side):.0f} segments, while it averaged only"
        f" {units.rate(side.rate_in(taken_s))}.{wording.room(side, taken_s)}"
    )
    doubt = (
        None
        if side.path.link.rate_bps
        else (
            "A policer with a small burst size looks the same. A capture at the receiver would show"
            " the link's rate."
        )
    )
    return Explanation(said, wording.first_drops(side), "uncertain" if doubt else "inferred", doubt)


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    needed = wording.needed_window(side)
    packets = needed and math.ceil(needed / 2 / side.flow.segment_bytes)
    change = "enlarge the link's queue" + (f" to {packets:,} packets" if packets else "")
    how = (
        "Raise the buffer or queue limit of the port that drops (its output discards count up), or "
        "have the sender pace its bursts: `tc qdisc replace dev DEVICE root fq`, or BBR."
    )
    return [
        Remedy("enlarge_queue", change, how, savings.lifted(side, CAUSE.name, taken_s), packets),
        rtt_remedy.for_a_sawtooth(side, CAUSE.name, taken_s),
    ]


CAUSE = Cause(
    "shallow_buffer",
    "loss",
    (*SENDING, *STALLED),
    claim,
    explain,
    remedies,
    places.of_dropping(*QUEUES),
)
