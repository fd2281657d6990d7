"""The flow fills the slowest link, alone or with others in the capture."""

import math

import numpy as np

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.causes import shallow_buffer
from flowfit.analysis.diagnosis.savings import Saving
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import CAPPED, SENDING, STALLED, Floats, Mask, Wait
from flowfit.base import units

#: With fewer packets, a flow shows no rate.
FEWEST_PACKETS = 6
#: A first train that is this much faster is beyond the jitter of one.
BEGAN_FASTER = 1.6


def overflows(side: Side) -> Mask:
    """The reductions that the link's queue caused."""
    path, reductions = side.path, side.flow.reductions
    was_full = path.before_each(reductions.time_ns, path.link.is_full)
    # Random loss may strike a full link too, but then also one that is not.
    is_rule = np.mean(was_full[1:]) >= 0.7 if len(was_full) > 1 else True
    was_full[1:] &= is_rule | bool(path.drops_met_a_queue)
    return np.asarray(was_full & ~reductions.is_spurious)


def claim(side: Side) -> Floats | None:
    flow, path = side.flow, side.path
    if flow.intervals.packets.sum() < FEWEST_PACKETS or not (link := path.link).is_full.any():
        return None
    # Batches of ACKs can pass for a link's spacing, but bursts that overflow alike are no full link.
    if not (
        path.spacing.is_fine or path.delay.stands.mean() > 0.5
    ) and shallow_buffer.is_at_one_place(side):
        return None
    # A window that is used up matters only if the link had room, which a queue shows it had not.
    is_held = side.left(*CAPPED, Wait.PAUSE) > flow.own_s / 2
    is_proven = (
        path.delay.stands
        | link.is_outrun
        | (flow.lost_segments > 0 and path.drops_met_a_queue is True)
    )
    is_full = link.is_full & (~is_held | is_proven)
    if flow.flowing_s[is_full].sum() >= flow.flowing_s.sum() / 2:
        # A queue that is mostly the flow's own is taken for that in its slower moments too.
        is_full, is_held = is_full | path.delay.stands, is_held & ~path.delay.stands
    taken_s = side.take((*SENDING, *CAPPED), is_full) + side.take(
        [Wait.PAUSE], is_full & path.delay.stands
    )
    return taken_s + side.take((*SENDING, *STALLED), path.after(overflows(side)) & ~is_held)


def explain(side: Side, taken_s: Floats) -> Explanation:
    path, link = side.path, side.path.link
    who = (
        f"The {side.role}"
        if link.flows < 1.5
        else f"With {units.count(round(link.flows) - 1, 'other flow')} in the capture, the {side.role}"
    )
    rate_bps = link.rate_bps.value if link.rate_bps else side.rate_in(taken_s)
    said = f"{who} filled a link that carried {units.rate(rate_bps)}"
    queue_s = statistics.median(path.delay.forward_s, taken_s)
    if side.flow.rtt_min_s and queue_s >= 0.1 * path.rtt_s:
        said += f", and its queue raised the RTT from {units.duration(path.rtt_s)} to {units.duration(path.rtt_s + queue_s)}"
    has_queue = path.delay.stands.any() or path.drops_met_a_queue or side.flow.ecn_echoes
    first_bps = path.spacing.first_bps or 0
    if (
        link.flows < 1.5
        and first_bps >= BEGAN_FASTER * rate_bps
        and path.spacing.is_fine
        and link.is_outrun
    ):
        doubt = f"It began at {units.rate(first_bps)}, so this is a shaper's rate or the flow's share beside other traffic. A capture of all traffic on the link would tell."
        return Explanation(f"{said}.", side.frames_of(taken_s), "uncertain", doubt)
    if has_queue or math.isfinite(queue_s) or len(path.episodes):
        return Explanation(
            f"{said}.", side.frames_of(taken_s), "measured" if has_queue else "inferred"
        )
    doubt = "A sender that paces at this rate looks the same here. A capture at the sender would show whether there is a queue."
    return Explanation(f"{said}.", side.frames_of(taken_s), "uncertain", doubt)


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    """Whatever lies beyond a full link is hidden by it."""
    time_s, now_bps = float(taken_s.sum()), side.rate_in(taken_s)
    ceilings = [
        c for name, c in side.ceilings.items() if name != CAUSE.name and c.rate_bps > now_bps
    ]
    rate_bps, limit = min([(2 * now_bps, "unknown"), *ceilings])
    saved_s = time_s * (1 - now_bps / rate_bps) if rate_bps else time_s / 2
    link = side.path.link.rate_bps
    how = "Use a faster link or plan, or send less data."
    if statistics.median(side.path.delay.standing_s, taken_s) >= max(side.path.rtt_s, 0.03):
        how += " To shorten its queue, put `cake` or `fq_codel` ahead of it, shaped to just under its rate."
    change = (
        f"double the link's rate to {units.rate(2 * link.value)}"
        if link
        else "double the link's rate"
    )
    return [
        Remedy(
            "double_link",
            change,
            how,
            Saving(saved_s, 0, max(saved_s, time_s / 2), "at_most", limit),
        )
    ]


CAUSE = Cause("link_full", "bottleneck", (*SENDING, *CAPPED), claim, explain, remedies)
