"""The slowest link of a flow's path: its rate, and when it was full."""

import math
from typing import NamedTuple

import numpy as np

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.path.delay import STANDS, Delay
from flowfit.analysis.diagnosis.path.neighbours import Neighbours
from flowfit.analysis.diagnosis.path.spacing import ALIKE, Spacing
from flowfit.analysis.diagnosis.statistics import Estimate
from flowfit.analysis.diagnosis.tables import Floats, Mask

#: A link that carries this share of its rate is full. CUBIC behind no queue at all averages 0.85.
FULL = 0.8
#: Data with no gaps but those between batches is this even, on a mobile link and on a steady one.
EVEN, VERY_EVEN = 0.65, 0.85
#: Trains that are this much faster than the flow's usual rate are not of its own pace.
OUTRUNS = 1.5
#: The rate of a mobile link stays within this factor of its median for most of the time.
VARIES = 2
#: The share of the data in trains: enough for their rate to count, and nearly all of it.
SOME, COVERED = 0.05, 0.6
#: A standing queue, or a link's rate, must last for this share of the time to count.
LASTS, BRIEFLY = 0.25, 0.1
#: The rates of a flow's intervals differ by less than these: if a timer sets them, and if a link
#: does and not a sawtooth.
TIMED, LEVEL = 0.04, 0.25
#: Headers of other sizes, and the two ends of a stretch, leave a rate this uncertain.
TIMING_ERROR = 0.005
#: A delay that stays above this share of its longest is no queue, but the time to send a burst.
CONSTANT = 0.8
#: With fewer, a flow has no usual rate, and with more reductions it has a sawtooth.
FEW = 3
#: The error of the rate that one train shows.
FIRST_TRAIN_ERROR = 0.3


class Link(NamedTuple):
    #: In payload, if the capture shows it.
    rate_bps: Estimate | None
    #: `plateau` if flows filled it, and otherwise `packet_train`, or `legs` if it was measured.
    method: str
    #: For each interval.
    is_full: Mask
    #: Trains showed its rate by themselves, whether or not it was ever full.
    is_outrun: bool
    #: The usual number of the capture's flows that filled it together.
    flows: int = 1


def of(flow: Flow, spacing: Spacing, delay: Delay, neighbours: Neighbours) -> Link:
    intervals, flowing_s = flow.intervals, flow.flowing_s
    # At the sender, the end of a response is delivered after the interval that sent it.
    is_delivered = flow.has_acks and intervals.turns.sum() <= 1
    sizes = intervals.delivered_bytes if is_delivered else intervals.sent_bytes
    # A burst that took less than a round trip did not keep the link busy for one.
    rates = statistics.ratio(8 * sizes, flow.own_s.clip(flow.shortest_s))
    by_trains = _by_trains(spacing, statistics.median(rates, sizes), flow.peak_bps)
    is_full, loads, count = _filled(flow, rates, by_trains, spacing, delay), rates, 1
    for group in neighbours.groups_of(flow) if by_trains or delay.stands.any() else ():
        together, counts = group.during(flow)
        is_shared = _shared(together, counts, flow.own_s, by_trains, delay.stands)
        if flowing_s[is_shared].sum() > flowing_s[is_full].sum() + BRIEFLY * flowing_s.sum():
            is_full, loads, count = (
                is_shared,
                together,
                max(2, round(statistics.median(counts[is_shared]))),
            )
    is_full = is_full & np.isfinite(loads)
    return _with_measured(
        flow, _inferred(flow, loads, is_full, by_trains, count), loads, delay.stands
    )


def _with_measured(flow: Flow, inferred: Link, loads: Floats, stands: Mask) -> Link:
    """Captures on both sides of a link show its rate. A slower one may lie beyond them."""
    slowest = flow.legs.slowest
    if not (slowest and slowest.link and (rate := slowest.link.rate)):
        # A mix spaces and delays packets much as a link does, but it is all that the legs show.
        no_link = Link(None, "legs", np.zeros(len(loads), bool), False)
        return no_link if flow.legs.only_mix else inferred
    is_full = loads >= FULL * rate.value
    own_bps = inferred.rate_bps.value if inferred.rate_bps else 0
    if own_bps >= FULL * rate.value:
        is_full |= inferred.is_full
    elif not (
        flow.legs.are_end_to_end or slowest.link.flows > inferred.flows or is_full.sum() >= FEW
    ):
        return inferred
    else:
        is_full |= inferred.is_full & (stands | (slowest.link.flows > 1))
    if gateway := flow.legs.gateway:
        is_full |= gateway.waits_at(flow.intervals) >= STANDS * (flow.rtt_min_s or math.inf)
    method = "plateau" if is_full.sum() >= FEW and flow.share_of(is_full) >= BRIEFLY else "legs"
    return Link(rate, method, is_full, True, inferred.flows)


def _inferred(
    flow: Flow, loads: Floats, is_full: Mask, by_trains: Estimate | None, count: int
) -> Link:
    flowing_s = flow.flowing_s
    if is_full.sum() >= FEW and flowing_s[is_full].sum() >= BRIEFLY * flowing_s.sum() > 0:
        plateau = _plateau(loads[is_full], flow.own_s[is_full], flow.resolution_s)
        if (
            not by_trains
            or plateau.value >= (1 - ALIKE) * by_trains.value
            or np.mean(is_full) > 0.5
        ):
            return Link(plateau, "plateau", is_full, bool(by_trains), count)
    return Link(by_trains, "packet_train", is_full, bool(by_trains), count)


def _by_trains(spacing: Spacing, usual_bps: float, peak_bps: float) -> Estimate | None:
    """The link's rate, if trains show one that is not the sender's own pace."""
    trains, first_bps = spacing.trains, spacing.first_bps or 0
    if not trains:
        return None
    least_bps = max(OUTRUNS * usual_bps, FULL * peak_bps)
    if (
        trains.value >= least_bps
        and spacing.coverage >= SOME
        and spacing.do_trains_agree
        and spacing.is_fine
    ):
        return trains
    # A sender that paces has no fast trains but its first.
    if first_bps >= least_bps and (first_bps >= OUTRUNS * trains.value or spacing.coverage < SOME):
        return Estimate(
            first_bps, (1 - FIRST_TRAIN_ERROR) * first_bps, (1 + FIRST_TRAIN_ERROR) * first_bps
        )
    return None


def _filled(
    flow: Flow, rates: Floats, by_trains: Estimate | None, spacing: Spacing, delay: Delay
) -> Mask:
    """The intervals in which the flow filled the link by itself."""
    flowing_s = flow.flowing_s
    queued_bps = statistics.median(np.where(delay.stands, rates, math.nan), flowing_s)
    (top_bps,) = statistics.quantiles(rates, flowing_s, 0.9)
    # Data that flows without gaps from a standing queue has the link's rate, however that varies.
    # A shaper's first burst and a batch are faster, but not most trains.
    is_outrun = (
        by_trains is spacing.trains
        and by_trains
        and by_trains.value >= min(VARIES * queued_bps, OUTRUNS * top_bps)
    )
    if flowing_s[delay.stands].sum() >= LASTS * flowing_s.sum() and not (
        is_outrun or spacing.evenness < EVEN
    ):
        return np.asarray(delay.stands | (rates >= FULL * queued_bps))
    if by_trains and by_trains is spacing.trains:
        return np.asarray(rates >= FULL * by_trains.value)
    level_bps = (
        _level_with_delays(flow, rates, spacing, delay)
        if delay.is_visible
        else _level_without_delays(flow, rates, spacing, bool(by_trains))
    )
    return np.asarray(rates >= level_bps)


def _level_with_delays(flow: Flow, rates: Floats, spacing: Spacing, delay: Delay) -> float:
    """The rate from which the link is full, where no queue stands for long. NaN if it never is."""
    (top_bps,) = statistics.quantiles(rates, flow.flowing_s, 0.75)
    is_spaced = (
        spacing.coverage >= COVERED
        and spacing.is_fine
        and spacing.trains
        and spacing.trains.value < OUTRUNS * top_bps
    )
    least_s, most_s = statistics.quantiles(delay.standing_s, flow.flowing_s, 0.2, 0.95)
    is_constant = least_s > CONSTANT * most_s
    # A queue that comes and goes, as under CoDel or BBR, forms at the link's rate and no lower.
    swell_bps = statistics.median(np.where(delay.swells, rates, math.nan), flow.flowing_s)
    if (
        delay.swells.sum() >= 2
        and not is_constant
        and swell_bps >= FULL * top_bps
        and (is_spaced or spacing.evenness >= VERY_EVEN)
    ):
        return FULL * swell_bps
    # The first train, which nothing paced, was no faster than the flow went on.
    first_bps = spacing.first_bps or math.nan
    return (
        FULL * top_bps
        if is_spaced and 1 / VARIES < first_bps / top_bps < 1 + 2 * ALIKE
        else math.nan
    )


def _level_without_delays(flow: Flow, rates: Floats, spacing: Spacing, began_faster: bool) -> float:
    """The same away from the sender and with no timestamps, where a queue does not show."""
    low, usual, high = statistics.quantiles(rates, flow.flowing_s, 0.2, 0.5, 0.8)
    if (
        spacing.coverage >= COVERED
        and spacing.is_fine
        and spacing.trains
        and high >= FULL * spacing.trains.value
    ):
        return FULL * min(spacing.trains.value, high)
    # Batches hide the trains. A sender that was not held by the link would keep a timer's rate,
    # or one that falls at each loss.
    reductions = len(flow.reductions.time_ns)
    is_timed = high - low < TIMED * usual and not reductions
    is_sawtooth = high - low >= LEVEL * usual and reductions > FEW
    if (
        spacing.evenness >= VERY_EVEN
        and len(rates) > FEW
        and not (is_timed or is_sawtooth or began_faster)
    ):
        return usual / VARIES**2
    return math.nan


def _shared(
    together: Floats, counts: Floats, own_s: Floats, by_trains: Estimate | None, stands: Mask
) -> Mask:
    """The intervals in which a group of flows filled the link."""
    has_others = counts > 1 + LASTS
    usual, high = statistics.quantiles(np.where(has_others, together, math.nan), own_s, 0.5, 0.8)
    # Flows that together pass a link's rate do not all cross it.
    if by_trains and FULL * by_trains.low <= high and usual <= (1 + 2 * ALIKE) * by_trains.high:
        return np.asarray(together >= FULL * min(by_trains.value, high))
    if not by_trains and own_s[stands].sum() >= own_s.sum() / 2:
        return np.asarray(has_others & (stands | (together >= FULL * usual)))
    return np.zeros(len(together), bool)


def _plateau(rates: Floats, times_s: Floats, resolution_s: float) -> Estimate:
    """The mean rate of a full link. Its interval has the differences between quarters of the time,
    and what the timestamps do not resolve."""
    low, usual, high = statistics.quantiles(rates, times_s, 0.25, 0.5, 0.75)
    # Intervals at the start and after a recovery have data from before or after them.
    is_usual = np.abs(rates - usual) <= 3 * (high - low) + TIMED / 2 * usual
    rates, times_s = rates[is_usual], times_s[is_usual]
    rate = statistics.share(rates @ times_s, times_s.sum())
    quarters = [
        statistics.share(rates[at] @ times_s[at], times_s[at].sum())
        for at in np.array_split(np.arange(len(rates)), min(4, len(rates)))
    ]
    # Student's t for four is 3.18.
    scatter = 3.18 / 2 * float(np.std(quarters, ddof=1)) if len(quarters) > 1 else high - low
    error = math.hypot(
        scatter,
        rate * statistics.share(resolution_s * len(rates), times_s.sum()),
        rate * TIMING_ERROR,
    )
    return Estimate(rate, max(0, rate - error), rate + error)
