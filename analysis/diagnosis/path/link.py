"""The slowest link of a flow's path: its rate, and when it was full."""

import math
from typing import NamedTuple

import numpy as np

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.evidence import Floats, Flow, Mask
from flowfit.analysis.diagnosis.path.delay import Delay
from flowfit.analysis.diagnosis.path.neighbours import Group, Neighbours
from flowfit.analysis.diagnosis.path.spacing import ALIKE, Spacing
from flowfit.analysis.diagnosis.statistics import Estimate

#: A link that carries this share of its rate is full. CUBIC behind no queue at all averages 0.85.
FULL = 0.8
#: A queue counts from this share of the RTT. HyStart takes an eighth for a sign of congestion.
LEAST_QUEUE = 1 / 8
#: Where only retransmissions time it, from this share.
LEAST_HIDDEN_QUEUE = 0.2
#: A queue stands if it adds this share of the RTT even at its shortest.
STANDING = 0.25
#: Batches on Wi-Fi and cable links add up to this much by themselves.
BATCH_DELAY_S = 0.006
#: Data that flows for this share of the time has no gaps but those between batches. A rate that
#: varies as on a mobile link takes the rest.
EVEN = 0.65
#: Trains that are this much faster than the flow's usual rate are not of its own pace.
OUTRUNS = 1.5
#: With this share of the data in trains, the link's spacing shows.
COVERED = 0.25


class Link(NamedTuple):
    #: In payload, if the capture shows it.
    rate_bps: Estimate | None
    #: `plateau` if flows filled it, and otherwise `packet_train`.
    method: str
    #: The most that the flow kept up for an interval.
    peak_bps: float
    #: For each interval.
    is_full: Mask
    has_queue: Mask
    #: The mean number of the capture's flows that filled it together.
    flows: float = 1


def of(flow: Flow, spacing: Spacing, delay: Delay, rtt_s: float, neighbours: Neighbours) -> Link:
    intervals, busy_s = flow.intervals, flow.busy_s
    own_s = flow.own_s
    # At the sender, data is delivered a round trip after the interval that sent it.
    sizes = intervals.delivered_bytes if flow.has_acks else intervals.sent_bytes
    is_dialogue = intervals.turns.sum() > 1
    rates = statistics.ratio(8 * (intervals.sent_bytes if is_dialogue else sizes), own_s)
    peak_bps = _peak(flow, sizes, rtt_s)
    has_queue = delay.standing_s >= max(STANDING * (rtt_s or math.inf), 2 * delay.resolution_s)
    (usual_bps,) = statistics.quantiles(rates, sizes, 0.5)
    by_trains = _by_trains(spacing, usual_bps, peak_bps)
    alone = _filled(flow, rates, by_trains, spacing, delay, has_queue, rtt_s)
    best, loads, count = alone, rates, 1.0
    for group in neighbours.groups_of(flow) if by_trains or has_queue.any() else ():
        together, counts = group.during(flow)
        is_full = _shared(together, counts, own_s, by_trains, has_queue)
        if busy_s[is_full].sum() > 1.1 * busy_s[best].sum() + 0.1 * busy_s.sum():
            best, loads, count = is_full, together, statistics.median(counts[is_full])
    best = best & np.isfinite(loads)
    if best.sum() >= 3 and busy_s[best].sum() >= 0.1 * busy_s.sum():
        plateau = _plateau(loads[best], own_s[best], flow.resolution_s)
        if not by_trains or plateau.value >= (1 - ALIKE) * by_trains.value:
            return Link(plateau, "plateau", peak_bps, best, has_queue, count)
    return Link(by_trains, "packet_train", peak_bps, best, has_queue, count)


def _peak(flow: Flow, sizes: np.ndarray, rtt_s: float) -> float:
    """Over two intervals, since an ACK that ends a recovery covers more than one sent."""
    lengths_s = ((flow.intervals.end_time_ns - flow.intervals.start_time_ns) / 1e9).clip(rtt_s)
    both = np.minimum(sizes, flow.intervals.sent_bytes + flow.intervals.retransmitted_bytes)
    return float(np.nan_to_num(statistics.most(statistics.ratio(8 * both, lengths_s))))


def _by_trains(spacing: Spacing, usual_bps: float, peak_bps: float) -> Estimate | None:
    """The link's rate, if trains show one that is not the sender's own pace."""
    trains, first_bps = spacing.trains, spacing.first_bps
    if not (trains and first_bps):
        return None
    least_bps = max(OUTRUNS * usual_bps, FULL * peak_bps)
    if (
        trains.value >= least_bps
        and spacing.coverage >= COVERED
        and trains.high - trains.low < trains.value
    ):
        return trains
    if first_bps >= least_bps and first_bps >= OUTRUNS * trains.value:
        return Estimate(first_bps, 0.7 * first_bps, 1.3 * first_bps)
    return None


def _filled(
    flow: Flow,
    rates: Floats,
    by_trains: Estimate | None,
    spacing: Spacing,
    delay: Delay,
    has_queue: Mask,
    rtt_s: float,
) -> Mask:
    """The intervals in which the flow filled the link by itself."""
    busy_s = flow.busy_s
    is_even = not spacing.evenness < EVEN
    queued_bps = statistics.median(np.where(has_queue, rates, math.nan), busy_s)
    trains_bps = spacing.trains.value if spacing.trains else math.nan
    is_covered = spacing.coverage >= 0.6
    if (
        by_trains
        and by_trains is spacing.trains
        and not (is_even and has_queue.mean() > 0.5 and trains_bps < 2 * queued_bps)
    ):
        return np.asarray(rates >= FULL * by_trains.value)
    (top_bps,) = statistics.quantiles(rates, busy_s, 0.75)
    at_top = np.asarray(rates >= FULL * top_bps)
    is_visible = np.isfinite(delay.standing_s).mean() > 0.5
    if is_visible:
        stands = (
            has_queue
            & (delay.standing_s >= min(BATCH_DELAY_S, rtt_s) * (not is_covered))
            & (
                np.nan_to_num(delay.return_s)
                < np.nan_to_num(delay.forward_s, nan=1) + BATCH_DELAY_S
            )
        )
        if is_even and busy_s[stands].sum() >= 0.25 * busy_s.sum():
            return np.asarray(stands | (rates >= FULL * queued_bps))
        # A queue that comes and goes still shows the rate at which it forms.
        swells = delay.forward_s >= max(
            LEAST_QUEUE * rtt_s, 2 * delay.resolution_s, BATCH_DELAY_S * (not is_covered)
        )
        swell_bps = statistics.median(np.where(swells, rates, math.nan), busy_s)
        if (
            swells.sum() >= 2
            and swell_bps >= FULL * top_bps
            and (spacing.evenness >= 0.85 or is_covered and swell_bps >= FULL * trains_bps)
        ):
            return np.asarray(rates >= FULL * swell_bps)
        if (
            is_covered
            and not by_trains
            and abs(top_bps / trains_bps - 1) < ALIKE
            and spacing.first_bps
            and abs(spacing.first_bps / trains_bps - 1) < 2 * ALIKE
            and spacing.train_segments > 8
        ):
            return at_top
        return np.zeros(len(rates), bool)
    if is_covered and top_bps >= FULL * trains_bps:
        return np.asarray(rates >= FULL * min(trains_bps, top_bps))
    if spacing.evenness >= 0.85 and len(rates) >= 8:
        low, usual, high = statistics.quantiles(rates, busy_s, 0.2, 0.5, 0.8)
        reductions = len(flow.reductions.time_ns)
        is_paced = high - low < 0.04 * usual and not reductions
        if not is_paced and (reductions <= 3 or high - low < 0.25 * usual) and not by_trains:
            return np.asarray(rates >= 0.3 * usual)
    return np.zeros(len(rates), bool)


def _shared(
    together: Floats, counts: Floats, own_s: Floats, by_trains: Estimate | None, has_queue: Mask
) -> Mask:
    """The intervals in which a group of flows filled the link."""
    is_shared = counts > 1.2
    low, usual, high = statistics.quantiles(
        np.where(is_shared, together, math.nan), own_s, 0.2, 0.5, 0.8
    )
    if by_trains and FULL * by_trains.low <= high and usual <= (1 + 2 * ALIKE) * by_trains.high:
        return np.asarray(together >= FULL * min(by_trains.value, high))
    if not by_trains and own_s[has_queue].sum() >= 0.5 * own_s.sum():
        return np.asarray(is_shared & (has_queue | (together >= FULL * usual)))
    return np.zeros(len(together), bool)


def _plateau(rates: Floats, times_s: Floats, resolution_s: float) -> Estimate:
    """The mean rate of a full link. Its interval has the differences between quarters of the time."""
    usual = statistics.median(rates, times_s)
    low, high = statistics.quantiles(rates, times_s, 0.25, 0.75)
    near = np.abs(rates - usual) <= 3 * (high - low) + 0.02 * usual
    rates, times_s = rates[near], times_s[near]
    rate = statistics.share(rates @ times_s, times_s.sum())
    parts = [
        statistics.share(r @ t, t.sum())
        for r, t in zip(np.array_split(rates, 4), np.array_split(times_s, 4), strict=True)
        if len(r)
    ]
    error = math.hypot(
        1.6 * np.std(parts, ddof=len(parts) > 1),
        rate * (0.01 + resolution_s * len(rates) / max(times_s.sum(), 1e-9)),
    )
    return Estimate(rate, max(0, rate - error), rate + error)
