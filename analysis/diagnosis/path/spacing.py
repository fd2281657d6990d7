"""What the spacing of a flow's packets shows of the slowest link."""

import math
from typing import NamedTuple

import numpy as np

from flowfit.analysis.diagnosis import statistics
from flowfit.analysis.diagnosis.flow import Flow
from flowfit.analysis.diagnosis.statistics import Estimate
from flowfit.analysis.diagnosis.tables import Mask

#: Others' packets and the sender's pacing only slow a train, and jitter seldom speeds it up, so the
#: link's rate is taken from the faster trains.
FAST_TRAINS = 0.75
#: Trains within this of each other crossed the same link.
ALIKE = 0.1
#: The share of the trains' data that must have about their rate.
AGREEING = 0.3
#: An ACK covers up to so many segments, or what GRO has merged in up to this time.
FINE_SEGMENTS, FINE_S = 3.5, 0.0004
#: A path that reorders this share of the packets has stretched the first train.
MIXED = 0.1
#: The width of the engine's bins, which no estimate can see into.
BIN_WIDTH = 1 / 64
#: Over the shortest train, of 500 µs, a host's jitter of 100 µs makes this error.
ONE_TRAIN_ERROR = 0.2


class Spacing(NamedTuple):
    #: The rate of the faster trains. It is the sender's own if that paces, or if batches hide the
    #: link's.
    trains: Estimate | None
    #: The first train, which no sender paces.
    first_bps: float | None
    #: The share of the delivered data that came in trains.
    coverage: float
    #: The mean number of segments in one, up to the engine's 32 packets.
    train_segments: float
    #: The mean rate over that at which a typical byte came. It is 1 if the data flows without
    #: gaps, and the share of the time in which it flows otherwise.
    evenness: float
    #: A rate that the path has carried for 10 ms at a time, and so the least that the link has.
    burst_bps: float
    #: Whether the trains have one rate, unlike those of ACKs that were held up and then let go.
    do_trains_agree: bool
    #: Whether their gaps are those between packets, and not between whole batches.
    is_fine: bool


def of(flow: Flow) -> Spacing:
    spans = flow.spacings
    rates = statistics.ratio(8 * spans.bytes, spans.time_s)
    is_train, long = ~spans.is_first & ~spans.is_long, spans.is_long
    sizes, count = spans.bytes[is_train], int(spans.spans[is_train].sum())
    typical = statistics.share(rates[long] @ spans.bytes[long], spans.bytes[long].sum())
    mean = statistics.share(8 * spans.bytes[long].sum(), spans.time_s[long].sum())

    def is_fine(chosen: Mask) -> bool:
        gaps = spans.gaps[chosen].sum()
        is_small = spans.bytes[chosen].sum() <= FINE_SEGMENTS * flow.segment_bytes * gaps
        return bool(is_small or spans.time_s[chosen].sum() <= FINE_S * gaps)

    is_mixed = flow.reordered_segments >= MIXED * flow.sent_segments
    has_first = len(rates) and spans.is_first[0] and not is_mixed
    delivered = flow.intervals.delivered_bytes.sum()
    trains = _train_rate(flow, is_train) if count else None
    is_alike = np.abs(rates[is_train] / (trains.value if trains else 1) - 1) <= 2 * ALIKE
    return Spacing(
        trains,
        float(rates[0]) if has_first and is_fine(spans.is_first) else None,
        # The engine stops counting after so many trains.
        1.0 if count >= 2048 else min(1, statistics.share(sizes.sum(), delivered)),
        statistics.share(sizes.sum(), count * flow.segment_bytes),
        statistics.share(mean, typical) if typical else math.nan,
        float(statistics.or_zero(statistics.quantiles(rates[long], spans.bytes[long], 0.9)[0])),
        bool(sizes[is_alike].sum() >= AGREEING * sizes.sum()),
        is_fine(is_train),
    )


def _train_rate(flow: Flow, is_train: Mask) -> Estimate:
    spans, sizes, times_s = (column[is_train] for column in flow.spacings[3:])
    rates = 8 * sizes / times_s
    (fast,) = statistics.quantiles(rates, sizes, FAST_TRAINS)
    alike = np.abs(rates / fast - 1) <= ALIKE
    rate, count = 8 * sizes[alike].sum() / times_s[alike].sum(), spans[alike].sum()
    # Trains of one flow err alike, so their spread is not divided by their number.
    low, high = statistics.quantiles(rates[alike], sizes[alike], 0.1, 0.9)
    unresolved = flow.resolution_s * count / times_s[alike].sum() + BIN_WIDTH
    error = rate * math.hypot(unresolved, ONE_TRAIN_ERROR / count)
    return Estimate(float(rate), min(low, rate) - error, max(high, rate) + error)
