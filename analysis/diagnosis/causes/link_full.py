"""The flow fills the slowest link, alone or with others in the capture."""

import math

import numpy as np

from flowfit.analysis.diagnosis import places, savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.causes import shallow_buffer
from flowfit.analysis.diagnosis.path.delay import SWELLS
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import CAPPED, SENDING, STALLED, Floats, Mask, Wait
from flowfit.base import units

#: With fewer packets, a flow shows no rate.
FEWEST_PACKETS = 6
#: A first train or a round that is this much faster is beyond jitter and batches.
WAS_FASTER = 1.6
#: A queue seldom drops this share of the packets without showing its delay.
HEAVY_LOSS = 0.08
#: The link's queue causes the losses if it is full at this share of them.
USUALLY = 0.7
#: A queue is worth shortening if it is longer than the RTT and than this, six times CoDel's target.
BLOATED_S = 0.03


def overflows(side: Side) -> Mask:
    """The reductions that the link's queue caused."""
    path, reductions = side.path, side.flow.reductions
    was_full = path.before_each(reductions.time_ns, path.link.is_full)
    # Random loss may strike a full link too, but then also one that is not.
    is_rule = np.mean(was_full[1:]) >= USUALLY if len(was_full) > 1 else True
    was_full[1:] &= is_rule | bool(path.drops_met_a_queue)
    return np.asarray(was_full & ~reductions.is_spurious)


def claim(side: Side) -> Floats | None:
    flow, path = side.flow, side.path
    if flow.intervals.packets.sum() < FEWEST_PACKETS or not path.link.is_full.any():
        return None
    stands = path.delay.stands
    # Batches of ACKs can pass for a link's spacing. Bursts that overflow alike do not fill it.
    is_plain = path.spacing.is_fine or flow.share_of(stands) > 1 / 2
    if not is_plain and shallow_buffer.is_at_one_place(side):
        return None
    # Where something capped the flight, only a queue or faster trains show that the link was full.
    is_capped = side.left(*CAPPED, Wait.PAUSE) > flow.own_s / 2
    is_full = path.link.is_full & (
        ~is_capped | stands | path.link.is_outrun | bool(path.drops_met_a_queue)
    )
    if flow.share_of(is_full) >= 1 / 2:
        # A queue that is mostly the flow's own is taken for that in its slower moments too.
        is_full, is_capped = is_full | stands, is_capped & ~stands
    taken_s = side.take((*SENDING, *CAPPED), is_full) + side.take([Wait.PAUSE], is_full & stands)
    return taken_s + side.take((*SENDING, *STALLED), path.after(overflows(side)) & ~is_capped)


def explain(side: Side, taken_s: Floats) -> Explanation:
    path, link, frames = side.path, side.path.link, side.frames_of(taken_s)
    rate_bps = link.rate_bps.value if link.rate_bps else side.rate_in(taken_s)
    measured = side.path.measured_link
    kind = measured.kind if measured else "link"
    said = f"The {side.role} filled a {kind} that carried {units.rate(rate_bps)}"
    if link.flows > 1:
        said += f", together with {units.count(link.flows - 1, 'other flow')} in the capture"
    queue_s = statistics.median(path.delay.forward_s, taken_s)
    if side.flow.rtt_min_s and queue_s >= SWELLS * path.rtt_s:
        least, usual = units.duration(path.rtt_s), units.duration(path.rtt_s + queue_s)
        said += (
            f". The {kind}'s queue raised the RTT from a minimum of {least} to typically {usual}"
        )
    if not measured and (doubt := _doubt(side, rate_bps, math.isfinite(queue_s))):
        return Explanation(f"{said}.", frames, "uncertain", doubt)
    is_seen = measured or path.delay.stands.any() or path.drops_met_a_queue or side.flow.ecn_echoes
    return Explanation(f"{said}.", frames, "measured" if is_seen else "inferred")


def _doubt(side: Side, rate_bps: float, shows_delay: bool) -> str | None:
    flow, path = side.flow, side.path
    fastest_bps = max(path.spacing.first_bps or 0, flow.peak_bps)
    if path.link.flows == 1 and fastest_bps >= WAS_FASTER * rate_bps:
        return (
            f"The flow reached {units.rate(fastest_bps)} at times, so the limit may be a shaper, a"
            f" link whose rate varies, or a link shared with other traffic. {wording.ALL_TRAFFIC}"
        )
    if not path.delay.stands.any() and flow.lost_segments >= HEAVY_LOSS * flow.sent_segments:
        return (
            "A policer looks the same if the sender paces its packets, as BBR does. To check,"
            " repeat the transfer with CUBIC."
        )
    if not (shows_delay or len(path.episodes) or flow.ecn_echoes):
        return (
            "A sender that paces at this rate looks the same from this capture point."
            f" {wording.AT_THE_SENDER}"
        )
    return None


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    """Whatever lies beyond a full link is hidden by it."""
    time_s, now_bps, link = float(taken_s.sum()), side.rate_in(taken_s), side.path.link.rate_bps
    ceilings = [each for each in side.ceilings.values() if each.rate_bps > savings.APART * now_bps]
    rate_bps, limit = min([(2 * now_bps, "unknown"), *ceilings])
    saved_s = time_s * (1 - now_bps / rate_bps) if rate_bps else time_s / 2
    change = "double the link's rate" + (f" to {units.rate(2 * link.value)}" if link else "")
    how = "Use a faster link or plan, or send less data."
    if statistics.median(side.path.delay.standing_s, taken_s) >= max(side.path.rtt_s, BLOATED_S):
        how += (
            " To shorten the queue, put `cake` or `fq_codel` ahead of the link, shaped to just"
            " under its rate."
        )
    saving = savings.Saving(saved_s, 0, time_s / 2, "at_most", limit)
    return [Remedy("double_link", change, how, saving)]


CAUSE = Cause(
    "link_full", "bottleneck", (*SENDING, *CAPPED), claim, explain, remedies, places.of_link
)
