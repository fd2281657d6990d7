"""flowfit's own model of Reno on a path that delays each packet at random, and may lose some.

Fu et al. shuffle a whole window. Here a packet is overtaken only by those that follow it closely
enough, so what counts is the density of the packets in time. Four effects set the window:

- A late packet draws duplicate ACKs from when all earlier ones have arrived until it does.
- Only an arrival that advances the ACK opens the window, so reordering also slows its growth.
- Such an ACK releases a burst, which is more easily reordered.
- A halving leaves the packets as dense as they were, in half as much of the round trip. The
  random delays then spread them out again.

The window and the share of the round trip that it fills form a Markov chain, which is solved for
its steady state. No constant is fitted. It holds for a bulk Reno sender with a fixed dupthresh
that does not undo its reductions, an ACK for each packet, independent delays that are well below
the RTT, and a loss rate of up to 10%.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_between, require_positive, require_whole
from flowfit.models._overtaking import Delay, Floats, Overtaking

__all__ = ["Delay", "SteadyState", "best_dupthresh", "steady_state"]

#: Both of the chain's axes are logarithmic, with this many states to a halving.
_WINDOW_STEPS, _SHARE_STEPS = 12, 3
_SHARES = 2 ** (np.arange(-7 * _SHARE_STEPS, 1) / _SHARE_STEPS)
_MOST_WINDOW = 2.0**20
#: A halving at a random place leaves the packets in one piece or two, which spread separately.
_PIECES = 1.5


@dataclass(frozen=True)
class SteadyState:
    #: The mean of cwnd at a reduction, in segments. None if nothing stops the window's growth
    #: before it fills the link.
    mean_max_cwnd: float | None
    packets_per_s: float
    #: The shares of the reductions that are false fast retransmits, and that are timeouts.
    false_share: float
    timeout_share: float


@elementwise
def steady_state(
    *,
    delay: Delay,
    rtt_s: float,
    dupthresh: int = 3,
    spacing_s: float = 0,
    loss_rate: float = 0,
    rto_s: float = 1,
    acks_mixed: bool = True,
    limited_transmit: bool = False,
    sack: bool = False,
    byte_counting: bool = False,
    max_window_segments: float = _MOST_WINDOW,
) -> SteadyState:
    """The long-run window and rate.

    `delay` is what the path adds to each data packet, and to each ACK if `acks_mixed`. `rtt_s` is
    the mean round trip of a lone packet, with those delays. `spacing_s` is the least time between
    two packets, which the slowest link before the mix sets. With `sack`, every packet that
    overtakes counts towards `dupthresh`, and several losses in a window need no timeout.
    """
    require_positive(rtt_s=rtt_s, rto_s=rto_s)
    require_whole(1, 100_000, dupthresh=dupthresh)
    require_between(0, rtt_s, spacing_s=spacing_s)
    require_between(0, 0.1, loss_rate=loss_rate)
    require_between(2, math.inf, max_window_segments=max_window_segments)
    delays = 2 if acks_mixed else 1
    if rtt_s < delays * delay.mean_s:
        raise ValueError(f"rtt_s must include the mean delays, of {delays * delay.mean_s:g} s")

    # A step of the chain takes cwnd from one edge to the next. A cell has (window, share).
    link_window = 8 * (rtt_s + delay.times_s[-1]) / spacing_s if spacing_s else math.inf
    most = min(max_window_segments, link_window, _MOST_WINDOW)
    steps = math.ceil(math.log2(most) * _WINDOW_STEPS)
    edges = most * 2 ** (np.arange(-steps, 1)[:, None] / _WINDOW_STEPS)
    cwnd, width = np.sqrt(edges[1:] * edges[:-1]), np.diff(edges, axis=0)
    flight = np.maximum(1, cwnd - 0.5)

    def share_above(window: float) -> Floats:
        return np.asarray(np.clip((edges[1:] - window) / width, 0, 1))

    overtaking = Overtaking(delay, spacing_s, dupthresh, acks_mixed, sack, limited_transmit)
    packets = overtaking.stream((flight - 1) / _SHARES, rtt_s)
    round_s = np.maximum(rtt_s + packets.wait_s, flight * spacing_s)
    can_repair = share_above(dupthresh + (-1 if limited_transmit else 1))
    # An endless stream may crowd together by chance more than a window of a fixed size can.
    excess = dupthresh * (1 - packets.alarm ** (1 / dupthresh))
    false = can_repair * flight * packets.alarm * np.exp(-(excess**2) / (2 * flight))
    losses = -np.expm1(flight * math.log1p(-loss_rate))
    repaired = losses * can_repair * (1 if sack else (1 - loss_rate) ** (flight - 1))
    cuts = false + losses + 1e-12

    rounds = width / (1 if byte_counting else packets.advances)
    rounds = np.broadcast_to(rounds, cuts.shape).copy()
    rounds[-1] = np.inf
    passes = np.exp(-cuts * rounds)
    stay = -np.expm1(-cuts * rounds) / cuts
    timeouts = (losses - repaired) * stay

    def spread(share: Floats | float, rounds: Floats) -> Floats:
        # Each round trip adds the delays' variance to that of the packets' places in the round,
        # and the first of them, which waits for no other, gains on the rest.
        blur = 12 * delays * delay.variance_s2 * rounds * (_PIECES / round_s) ** 2
        return np.asarray(np.sqrt(share**2 + blur) + _PIECES * rounds * packets.wait_s / round_s)

    slow_start = np.log2(np.maximum(1, cwnd / 2))
    visits = _visits(
        [
            (passes, 1, spread(_SHARES, np.minimum(rounds, 1e12))),
            (1 - passes - timeouts, -_WINDOW_STEPS, spread(_SHARES, stay) / 2),
            (timeouts, -_WINDOW_STEPS, spread(0, 1 + slow_start)),
        ]
    )

    def total(each: Floats) -> float:
        return float((visits * each).sum())

    timeout_s = rto_s / (1 - 2 * loss_rate) + slow_start * round_s
    time_s = (stay + repaired * stay) * round_s + timeouts * timeout_s
    delivered = stay * flight * (1 - loss_rate) + losses * stay * flight / 2
    reductions = total(1 - passes)
    runs_away = most < max_window_segments and visits[-1] @ time_s[-1] > 0.01 * total(time_s)
    return SteadyState(
        mean_max_cwnd=None if runs_away else total((1 - passes) * cwnd) / reductions,
        packets_per_s=total(delivered) / total(time_s),
        false_share=total(false * stay) / reductions,
        timeout_share=total(timeouts) / reductions,
    )


def best_dupthresh(candidates: Iterable[int] | None = None, **path: Any) -> int:
    """The least dupthresh that comes within 1% of the best rate, for `steady_state`'s arguments.

    A higher one stops false retransmits, but turns real losses into timeouts (Fu et al., section
    4.2). By default it tries values from 3 to 1,000, about 25% apart.
    """
    tried = np.geomspace(3, 1000, 27).round().astype(int) if candidates is None else candidates
    rates = {int(d): steady_state(dupthresh=int(d), **path).packets_per_s for d in tried}
    return min(d for d, rate in rates.items() if rate >= 0.99 * max(rates.values()))


def _visits(moves: list[tuple[Floats, int, Floats]]) -> Floats:
    """The steady state, for moves given as a chance, a step of the window and a new share."""
    windows, shares = shape = moves[0][0].shape
    states = np.arange(windows * shares).reshape(shape)
    entries = []
    for chance, step, share in moves:
        window = np.clip(np.arange(windows)[:, None] + step, 0, windows - 1)
        # A share between two states is split between them so as to keep its square's mean.
        place = np.interp(share**2, _SHARES**2, np.arange(shares))
        below = np.minimum(place.astype(int), shares - 2)
        for column, part in ((below, 1 - (place - below)), (below + 1, place - below)):
            entries.append([chance * part, window * shares + column, states])
    chances, to, origin = (np.concatenate([e[n].ravel() for e in entries]) for n in range(3))
    flow = sparse.csc_array((chances, (to, origin)), shape=(states.size, states.size))
    # The visits from a cold start over a million steps, which always has one solution.
    system = sparse.eye_array(states.size, format="csc") - (1 - 1e-7) * flow
    return np.asarray(spsolve(system, np.eye(1, states.size).ravel())).reshape(shape)
