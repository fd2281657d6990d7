"""Cardwell, Savage and Anderson, "Modeling TCP Latency"."""

import math
from dataclasses import dataclass

from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_between, require_positive

__all__ = ["Latency", "handshake_s", "latency"]


@dataclass(frozen=True)
class Latency:
    """The expected time of each part of a transfer."""

    slow_start_s: float
    first_loss_s: float
    avoidance_s: float
    delayed_ack_s: float

    @property
    def total_s(self) -> float:
        return self.slow_start_s + self.first_loss_s + self.avoidance_s + self.delayed_ack_s


@elementwise
def handshake_s(
    *, rtt_s: float, loss_rate: float, reverse_loss_rate: float = 0, syn_timeout_s: float = 1
) -> float:
    """The expected time to connect, for a SYN timeout that doubles without end.

    That mean is finite only while both loss rates are below one half.
    """
    require_positive(rtt_s=rtt_s, syn_timeout_s=syn_timeout_s)
    require_between(0, 0.499, loss_rate=loss_rate, reverse_loss_rate=reverse_loss_rate)
    waits = sum((1 - p) / (1 - 2 * p) - 1 for p in (loss_rate, reverse_loss_rate))
    return rtt_s + syn_timeout_s * waits


@elementwise
def latency(
    *,
    segments: float,
    rtt_s: float,
    loss_rate: float,
    rto_s: float,
    rounds_per_increment: float = 1,
    initial_window_segments: float = 1,
    max_window_segments: float | None = None,
    delayed_ack_s: float = 0,
) -> Latency:
    """The expected time from a transfer's first segment to its last ACK.

    Slow start lasts until the first loss, which costs a fast recovery or a timeout. The rest goes
    at the steady rate of Padhye et al.'s full model, whose assumptions and arguments it shares:
    Reno with no SACK, and a loss that takes the rest of its round. `loss_rate` may be zero.
    `delayed_ack_s` is the wait for the ACK of a first window of one segment.
    """
    require_positive(rtt_s=rtt_s, rto_s=rto_s, rounds_per_increment=rounds_per_increment)
    require_between(1, 1e15, segments=segments)
    require_between(0, 0.499, loss_rate=loss_rate)
    require_between(0, 60, delayed_ack_s=delayed_ack_s)
    most = math.inf if max_window_segments is None else max_window_segments
    require_between(1, math.inf, max_window_segments=most)
    require_between(1, 1e9, initial_window_segments=initial_window_segments)
    p, first, growth = loss_rate, min(initial_window_segments, most), 1 + 1 / rounds_per_increment

    early = min(segments, _any_lost(p, segments) * (1 - p) / p + 1) if p else segments
    window = (early * (growth - 1) + first) / growth
    if window > most:
        at_the_limit = (early - (growth * most - first) / (growth - 1)) / most
        rounds = math.log(most / first, growth) + 1 + at_the_limit
    else:
        rounds = math.log(early * (growth - 1) / first + 1, growth)
    if not p:
        return Latency(rounds * rtt_s, 0, 0, delayed_ack_s)

    timeouts_s = rto_s * (1 + sum(2**n * p ** (n + 1) for n in range(6))) / (1 - p)
    chance = _timeout_chance(p, min(window, most))
    first_loss_s = _any_lost(p, segments) * (chance * timeouts_s + (1 - chance) * rtt_s)
    rate = _steady_segments_per_s(p, rounds_per_increment, most, rtt_s, timeouts_s)
    return Latency(rounds * rtt_s, first_loss_s, (segments - early) / rate, delayed_ack_s)


def _any_lost(p: float, segments: float) -> float:
    return -math.expm1(segments * math.log1p(-p))


def _timeout_chance(p: float, window: float) -> float:
    """Q(p, w): a loss leaves too few duplicate ACKs for a fast retransmit."""
    if window <= 3:
        return 1
    too_few = _any_lost(p, 3) * (1 + (1 - p) ** 3 * _any_lost(p, window - 3))
    return min(1, too_few / _any_lost(p, window))


def _steady_segments_per_s(
    p: float, b: float, most: float, rtt_s: float, timeouts_s: float
) -> float:
    shift = (2 + b) / (3 * b)
    peak = min(most, shift + math.sqrt(8 * (1 - p) / (3 * b * p) + shift**2))
    rounds = b * peak / 2 + 1 if peak < most else b * most / 8 + (1 - p) / (p * most) + 2
    chance = _timeout_chance(p, peak)
    return ((1 - p) / p + peak / 2 + chance) / (rounds * rtt_s + chance * timeouts_s)
