"""A token bucket drops what exceeds a rate, without queueing it."""

import math

from flowfit.analysis.diagnosis import places, savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Confidence, Explanation, Remedy
from flowfit.analysis.diagnosis.causes import shallow_buffer
from flowfit.analysis.diagnosis.path import link
from flowfit.analysis.diagnosis.path.bucket import STRAY_STEPS, Bucket, measured
from flowfit.analysis.diagnosis.side import Ceiling, Side
from flowfit.analysis.diagnosis.tables import CAPPED, SENDING, STALLED, Floats
from flowfit.base import units

#: Under random loss, about this share of the steps between losses fit any one rate by chance.
CHANCE = 0.35
#: The steps that fit must be so many standard deviations more than that.
SURPRISE = 2
#: A sender that ignores loss keeps about one rate under any steady loss. So where the losses never
#: stop, this share of the steps must fit.
EXACT = 0.7
#: Episodes that lose so many segments on average, with calm between them, are no random loss.
HEAVY_SEGMENTS, CALM = 8, 0.3
#: A policer leaves no more than this share of the steps unexplained. Of so many, some fit its rate.
UNSPENT, MANY_STEPS = 1 / 3, 12
#: An empty bucket drops all of a window's excess, which is more than a periodic loss takes.
SOME_SEGMENTS = 1.2
#: The flow outran the rate by this factor while the bucket had tokens.
OUTRAN = 1.25
#: Or by this one, and then it is enough that this share of the steps fit.
FAR, MOSTLY = 3, 0.6
#: A queue, or a stall, that holds for this share of the time is a link's and not a policer's.
QUEUED = 0.3


def is_policed(side: Side) -> bool:
    path, flow = side.path, side.flow
    if measured(flow):
        return True
    if len(flow.drops.frame) < 3 or path.overflow_s or not (bucket := path.bucket):
        return False
    if _is_far_below_the_link(side, bucket):
        return True
    if path.link.flows > 1 and flow.share_of(path.link.is_full) > 1 / 2:
        return False
    is_queued = flow.share_of(path.delay.stands) > QUEUED
    if is_queued or shallow_buffer.is_at_one_place(side):
        return False
    rate_bps, spacing = bucket.rate_bps.value, path.spacing
    mean_lost = statistics.share(path.episodes.sum(), len(path.episodes))
    # A link of that rate would space every packet, and have a queue when it drops.
    is_spaced = spacing.coverage >= link.COVERED and spacing.is_fine
    # On a very short path, even a full queue is too short to stand out from batches.
    if is_spaced and statistics.median(path.delay.standing_s, flow.flowing_s) > path.rtt_s:
        return False
    if max(path.fastest_bps, spacing.first_bps or 0) < OUTRAN * rate_bps:
        is_lossy = (_is_tight(bucket) and mean_lost >= 2) or _is_heavy(side, bucket, mean_lost)
        return is_lossy and not (is_spaced or path.drops_met_a_queue)
    if _is_tight(bucket) and (path.calm_share >= CALM or bucket.fitting >= EXACT * bucket.steps):
        is_link = (
            path.drops_met_a_queue and path.delay.is_visible and flow.peak_bps < OUTRAN * rate_bps
        )
        return mean_lost >= SOME_SEGMENTS and not is_link
    return _is_heavy(side, bucket, mean_lost) and not path.drops_met_a_queue


def _is_far_below_the_link(side: Side, bucket: Bucket) -> bool:
    """Whether it kept to one rate through heavy loss, having run much faster. Bursts after a
    timeout may queue at the link, but a link that is idle for so long does not set that rate."""
    flow, path = side.flow, side.path
    is_stalled = flow.time_in(*STALLED).sum() >= flow.busy_s.sum() / 2
    is_exact = bucket.fitting >= (1 - STRAY_STEPS) * bucket.steps
    return (
        bucket.steps >= MANY_STEPS
        and flow.peak_bps >= FAR * bucket.rate_bps.value
        and bucket.fitting >= MOSTLY * bucket.steps
        and ((is_stalled and is_exact) or (path.drops_met_a_queue is False and not path.is_calm))
    )


def _is_heavy(side: Side, bucket: Bucket, mean_lost: float) -> bool:
    """Whether it lost much at a time, in too few episodes or with too full a bucket for a rate."""
    flow, path = side.flow, side.path
    is_stalled = flow.time_in(*STALLED).sum() >= QUEUED * flow.busy_s.sum()
    is_episodic = path.calm_share >= CALM and path.delay.is_visible
    # Random loss may come in bursts too, but whether or not the flow has run ahead.
    is_random = bucket.unspent > UNSPENT * bucket.steps or (
        bucket.steps >= MANY_STEPS and bucket.fitting < CHANCE * bucket.steps
    )
    return (
        mean_lost >= HEAVY_SEGMENTS
        and not (is_stalled or is_random)
        and (is_episodic or bucket.fitting == bucket.steps)
    )


def _is_tight(bucket: Bucket) -> bool:
    """Whether more steps between losses have one rate than chance explains, and few a higher."""
    # One step sets the rate, and so fits it for nothing.
    trials, hits = bucket.steps - 1, bucket.fitting - 1
    surprise = (hits - CHANCE * trials) / math.sqrt(trials * CHANCE * (1 - CHANCE))
    return surprise >= SURPRISE and bucket.faster <= STRAY_STEPS * bucket.steps + 1


def claim(side: Side) -> Floats | None:
    if not is_policed(side) or not (bucket := side.path.bucket):
        return None
    flow = side.flow
    first_ns = min(
        [*flow.drops.time_ns[:1], *flow.stalls.start_time_ns[: int(bucket.is_measured)]], default=0
    )
    since_first = flow.intervals.end_time_ns >= first_ns - round(1e9 * side.path.rtt_s)
    side.ceilings[CAUSE.name] = Ceiling(bucket.rate_bps.value, CAUSE.limited_by)
    side.are_losses_explained = True
    # In a recovery the windows fill up too, for data that waits behind a hole.
    is_repairing = flow.intervals.retransmitted_bytes > 0
    return side.take((*SENDING, *STALLED), since_first) + side.take(
        CAPPED, since_first & is_repairing
    )


def explain(side: Side, taken_s: Floats) -> Explanation:
    bucket = side.path.bucket
    assert bucket
    rate, size = units.rate(bucket.rate_bps.value), units.size(round(bucket.burst_bytes.value))
    if bucket.is_measured and bucket.rate_bps.low == bucket.rate_bps.value:
        rate = f"a limit of at least {rate}"
    said = (
        f"The {side.role} {wording.loss(side)}, at times when it had been sending faster than"
        f" {rate}. Those losses fit a token bucket with that rate and a burst size of about"
        f" {size}.{wording.room(side, taken_s)}"
    )
    if _is_tight(bucket) or bucket.is_measured:
        confidence: Confidence = "measured" if bucket.is_measured else "inferred"
        return Explanation(said, wording.first_drops(side), confidence)
    doubt = (
        "A link with a very short queue would look the same. To check, capture a longer transfer,"
        " or one paced just below that rate."
    )
    return Explanation(said, wording.first_drops(side), "uncertain", doubt)


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    bucket = side.path.bucket
    assert bucket
    rate = bucket.rate_bps
    how = (
        "Look for a rate limit in the provider's plan, a firewall or a switch port, and raise or"
        " remove it."
    )
    removal = Remedy(
        "remove_policer", "remove the policer", how, savings.lifted(side, CAUSE.name, taken_s)
    )
    time_s, bits = float(taken_s.sum()), 8 * side.bytes_in(taken_s)
    saved_s, low_s, high_s = (
        max(0, time_s - bits / each) if each else 0
        for each in (rate.value, savings.WORST_USE * rate.low, rate.high)
    )
    # A bucket that overflowed during timeouts seemed slower than it is.
    high_s = max(high_s, min(time_s, float(side.flow.time_in(*STALLED).sum())))
    how = (
        f"Queue the data just ahead of the policer at {units.rate(rate.value)} (`tc qdisc add …"
        f" tbf`), or set SO_MAX_PACING_RATE to {rate.value / 8:.0f} at the sender. That also ends"
        " the loss."
    )
    return [
        removal,
        Remedy(
            "shape",
            "replace policing with shaping",
            how,
            savings.Saving(saved_s, low_s, high_s, None, "bottleneck"),
        ),
    ]


CAUSE = Cause(
    "policer",
    "policer",
    (*SENDING, *STALLED),
    claim,
    explain,
    remedies,
    places.of_dropping("policer"),
)
