"""Fits a token bucket to a flow's losses.

A policer's bucket is empty at each loss, so what passes between two is what it gained in that
time, or less if it overflowed meanwhile (Flach et al., "An Internet-Wide Analysis of Traffic
Policing"). Under random loss, the rate between two losses can be anything.
"""

import math
from typing import NamedTuple

import numpy as np

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.statistics import Estimate
from flowfit.analysis.diagnosis.tables import Floats, Ints

#: A step from one loss to another lasts so many RTTs, so that a round's burst does not blur it.
STEP_RTTS = 3
#: And it carries so many segments.
STEP_SEGMENTS = 16
#: A step fits a rate to within this share, and so many segments that were in the air.
STEP_ERROR, SEGMENTS_ERROR = 0.05, 2
#: Up to this share of the steps may be too fast, since holes can be reported late.
STRAY_STEPS = 0.15
#: Where the bucket mostly overflows, the fastest steps agree to within this.
LOOSE_ERROR = 0.2
#: A bucket is first emptied within so many intervals.
FIRST_INTERVALS = 100


class Bucket(NamedTuple):
    rate_bps: Estimate
    burst_bytes: Estimate
    steps: int
    #: The steps that ran at that rate, and those that ran faster, which a policer would not allow.
    fitting: int
    faster: int
    #: The slower steps that ended in a loss although the bucket would have been over half full.
    unspent: int
    #: Captures on both sides of it show each packet that it dropped, and those are its `steps`.
    is_measured: bool = False


def measured(flow: Flow) -> Bucket | None:
    found = flow.legs.dropping(["policer"], flow.loss_rate or 0)
    if not (found and (rate := found[1].rate) and (size := found[1].burst_bytes)):
        return None
    drops = found[1].samples
    error = flow.segment_bytes + STEP_ERROR * size
    burst = Estimate(size, max(0, size - error), size + error)
    return Bucket(rate, burst, drops, drops, 0, 0, is_measured=True)


def of(flow: Flow, rtt_s: float) -> Bucket | None:
    sizes, times_s, ends_ns = _steps(flow, rtt_s)
    if len(sizes) < 2:
        return None
    rates = 8 * sizes / times_s
    errors = STEP_ERROR + SEGMENTS_ERROR * flow.segment_bytes / sizes
    # Each step's rate is a candidate. The best fits many steps and is exceeded by few.
    excess = (rates[None, :] / rates[:200, None] - 1) / errors[None, :]
    fits, is_faster = np.abs(excess) <= 1, excess > 1
    best = (fits.sum(axis=1) - is_faster.sum(axis=1)).argmax()
    chosen, fitting, faster = fits[best], int(fits[best].sum()), int(is_faster[best].sum())
    if fitting < len(sizes) / 2:
        chosen = rates >= (1 - LOOSE_ERROR) * statistics.interpolated(rates, 1 - STRAY_STEPS)
    rate = float(8 * sizes[chosen].sum() / times_s[chosen].sum())
    scatter = np.std(rates[chosen]) / math.sqrt(chosen.sum())
    ends = 8 * SEGMENTS_ERROR * flow.segment_bytes * math.sqrt(chosen.sum()) / times_s[chosen].sum()
    error = math.hypot(2 * scatter, ends)
    # Tokens that a full bucket wasted are not seen, so the fastest steps may be the true ones.
    high = max(rate + error, statistics.interpolated(rates[chosen], 0.9))
    estimate = Estimate(rate, max(0, rate - error), high)
    spent, blur = _spent(flow, rate)
    # The first emptying shows the size. Later, an error in the rate would add up.
    least = float(spent[:FIRST_INTERVALS].max())
    burst = Estimate(least + blur / 2, max(0, least - blur / 2), least + blur)
    at = flow.intervals.end_time_ns.searchsorted(ends_ns[excess[best] < -1]).clip(1, len(spent) - 1)
    unspent = int(np.sum(np.maximum(spent[at], spent[at - 1]) + blur < least / 2))
    return Bucket(estimate, burst, len(sizes), fitting, faster, unspent)


def _steps(flow: Flow, rtt_s: float) -> tuple[Floats, Floats, Ints]:
    """Each one's bytes, seconds and end."""
    times_s = (flow.drops.time_ns - flow.intervals.start_time_ns[0]) / 1e9
    delivered, at, chosen = flow.drops.delivered_bytes, 0, []
    following = np.maximum(
        times_s.searchsorted(times_s + STEP_RTTS * rtt_s, "right"),
        delivered.searchsorted(delivered + STEP_SEGMENTS * flow.segment_bytes),
    ).tolist()
    while at < len(following):
        chosen.append(at)
        at = max(at + 1, following[at])
    sizes, lengths_s = np.diff(delivered[chosen]).astype(float), np.diff(times_s[chosen])
    is_whole = (sizes > 0) & (lengths_s > 0)
    return sizes[is_whole], lengths_s[is_whole], flow.drops.time_ns[chosen[1:]][is_whole]


def _spent(flow: Flow, rate_bps: float) -> tuple[Floats, float]:
    """The tokens that a bucket would lack after each interval, and the error of that: an interval's
    packets may have come at once or spread over it."""
    intervals = flow.intervals
    ends_s = (intervals.end_time_ns - intervals.start_time_ns[0]) / 1e9
    gained = rate_bps / 8 * np.diff(ends_s, prepend=0)
    surplus = (intervals.delivered_bytes - gained).cumsum()
    blur = statistics.median(gained[:20]) + SEGMENTS_ERROR * flow.segment_bytes
    return surplus - np.minimum.accumulate(surplus).clip(None, 0), blur
