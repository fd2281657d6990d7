"""A token bucket drops what exceeds a rate, without queueing it."""

import numpy as np

from flowfit.analysis.diagnosis import savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.evidence import CAPPED, SENDING, STALLED, Floats
from flowfit.analysis.diagnosis.path.bucket import STRAY_STEPS
from flowfit.analysis.diagnosis.side import Side
from flowfit.base import units

#: Under random loss, about this share of the steps between losses fit any one rate by chance.
CHANCE = 0.35
UNLIKELY = 0.02
#: Episodes that lose so many segments on average, with calm between them, are no random loss.
HEAVY_SEGMENTS = 8
#: The flow outran the rate by this factor while the bucket had tokens.
OUTRAN = 1.25
#: It then loses at least this share of a round trip's excess.
LOST_EXCESS = 0.6


def is_policed(side: Side) -> bool:
    path, flow = side.path, side.flow
    if len(flow.drops.frame) < 3 or not (bucket := path.bucket) or path.drops_met_a_queue:
        return False
    rate_bps, spacing = bucket.rate_bps.value, path.spacing
    # A link at that rate would have spaced every packet.
    is_spaced = (
        spacing.trains and abs(spacing.trains.value / rate_bps - 1) < 0.1 and spacing.coverage > 0.6
    )
    outran = (
        max(
            path.link.peak_bps,
            spacing.first_bps or 0,
            spacing.trains.value if spacing.trains else 0,
        )
        >= OUTRAN * rate_bps
    )
    is_queued = flow.busy_s[path.delay.stands].sum() > 0.3 * flow.busy_s.sum()
    calm = np.mean(flow.intervals.retransmitted_bytes == 0)
    mean_lost = statistics.share(path.episodes.sum(), len(path.episodes))
    is_heavy = mean_lost >= HEAVY_SEGMENTS and calm >= 0.4
    if is_queued or (is_spaced and not (outran and mean_lost >= 2) and not is_heavy):
        return False
    # One step sets the rate, and so fits it for nothing.
    trials, hits = bucket.steps - 1, bucket.fitting - 1
    surprise = (hits - CHANCE * trials) / np.sqrt(trials * CHANCE * (1 - CHANCE))
    is_tight = (
        surprise >= 2
        and bucket.fitting >= 0.6 * bucket.steps
        and bucket.faster <= STRAY_STEPS * bucket.steps
    )
    if not _loses_its_excess(side, rate_bps):
        return False
    return bool(
        (is_tight and (outran or mean_lost >= 2))
        or (is_heavy and not _at_one_place(side) and (outran or is_tight))
    )


def _loses_its_excess(side: Side, rate_bps: float) -> bool:
    """An empty bucket drops all of a window that is beyond its rate. A short queue or a random
    loss takes a packet or two, however far the window has grown."""
    flow, reductions = side.flow, side.flow.reductions
    is_real = ~reductions.is_spurious & (reductions.lost > 0)
    at = (flow.intervals.end_time_ns.searchsorted(reductions.time_ns[is_real]) - 1).clip(0)
    before_bps = statistics.ratio(8 * flow.intervals.sent_bytes, flow.own_s)[at]
    excess = (before_bps - rate_bps) * side.path.rtt_s / (8 * flow.segment_bytes)
    return not statistics.median(reductions.lost[is_real] - LOST_EXCESS * excess) < 0


def _at_one_place(side: Side) -> bool:
    """A short queue overflows after about the same number of packets in each burst."""
    low, high = statistics.quantiles(
        side.flow.drops.burst_bytes, np.ones(len(side.flow.drops.frame)), 0.25, 0.75
    )
    return 4 * side.flow.segment_bytes <= low and high <= min(2 * low, 32 * side.flow.segment_bytes)


def claim(side: Side) -> Floats | None:
    if not is_policed(side) or not (bucket := side.path.bucket):
        return None
    flow = side.flow
    since_first = flow.intervals.end_time_ns >= flow.drops.time_ns[0] - round(1e9 * side.path.rtt_s)
    side.ceilings[CAUSE.name] = savings.Ceiling(bucket.rate_bps.value, CAUSE.limited_by)
    # In a recovery the windows fill up too, for data that waits behind a hole.
    is_repairing = flow.intervals.retransmitted_bytes > 0
    return side.take((*SENDING, *STALLED), since_first) + side.take(
        CAPPED, since_first & is_repairing
    )


def explain(side: Side, taken_s: Floats) -> Explanation:
    bucket = side.path.bucket
    assert bucket
    said = (
        f"The {side.role} {wording.loss(side)}, with no queue, whenever it had run ahead of "
        f"{units.rate(bucket.rate_bps.value)}. A token bucket of about {units.size(round(bucket.burst_bytes.value))} "
        f"fits those losses.{wording.room(side, taken_s)}"
    )
    if bucket.fitting >= 0.6 * bucket.steps >= 2:
        return Explanation(said, wording.first_drops(side), "inferred")
    doubt = "A link with a very short queue could do the same. A longer transfer, or one paced just below that rate, would tell."
    return Explanation(said, wording.first_drops(side), "uncertain", doubt)


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    bucket = side.path.bucket
    assert bucket
    rate = bucket.rate_bps
    how = "Look for a rate limit in the provider's plan, a firewall or a switch port, and raise or remove it."
    removal = Remedy(
        "remove_policer", "remove the policer", how, savings.lifted(side, CAUSE.name, taken_s)
    )
    time_s, bits = float(taken_s.sum()), 8 * side.bytes_in(taken_s)
    saved_s, low_s, high_s = (max(0, time_s - bits / each) if each else 0 for each in rate)
    how = (
        f"Queue the data just ahead of the policer at {units.rate(rate.value)} (`tc qdisc add … tbf`), or "
        f"set SO_MAX_PACING_RATE to {rate.value / 8:.0f} at the sender. That also ends the loss."
    )
    return [
        removal,
        Remedy(
            "shape",
            "shape instead of police",
            how,
            savings.Saving(saved_s, low_s, high_s, None, "bottleneck"),
        ),
    ]


CAUSE = Cause("policer", "policer", (*SENDING, *STALLED), claim, explain, remedies)
