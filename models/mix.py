"""Fu, Yu, Jiang, Graham and Guan, "TCP Performance in Flow-Based Mix Networks: Modeling and
Analysis".

A mix shuffles each whole window, which may set off a false fast retransmit. W is the window at
which that first happens. The model holds for Reno with no loss, if a window reaches the mix as one
batch. Behind a stop-and-go mix it does not, and W grows with the RTT: see `reordering`.
"""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from flowfit.models import floyd_fall
from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_between, require_one_of, require_positive, require_whole

__all__ = [
    "STATED_MEAN_MAX_CWND",
    "max_cwnd_distribution",
    "mean_max_cwnd",
    "mean_max_cwnd_bound",
    "round_trip",
    "survival",
    "throughput_bps",
]

#: What Theorem 1 says that its sum comes to. The sum is 5.171.
STATED_MEAN_MAX_CWND = 8.27
_MOST_DUPTHRESH = 100_000

#: `printed` is Lemma 2, which lets no packet be `dupthresh` places late. That is more than a
#: receiver asks, and `exact` counts the duplicate ACKs that it really sends.
Counting = Literal["printed", "exact"]


@elementwise
def survival(window_segments: int, dupthresh: int = 3, counting: Counting = "printed") -> float:
    """The chance that a shuffled window sets off no fast retransmit.

    As printed (equation 40) it is D^(n - D + 1) (D - 1)! / n! for n above D.
    """
    require_whole(1, 10 * _MOST_DUPTHRESH, window_segments=window_segments)
    return float(_survivals(window_segments, dupthresh, counting)[-1])


def max_cwnd_distribution(dupthresh: int = 3, counting: Counting = "printed") -> dict[int, float]:
    """P(W = n) for each n (equation 42), until less than 1e-15 is left."""
    survivals = _survivals(_reach(dupthresh), dupthresh, counting)
    reached = np.cumprod(survivals)
    return {
        n: float(reached[n - 1] * (1 - survivals[n]))
        for n in range(int(dupthresh) + 1, len(reached))
        if reached[n - 1] >= 1e-15
    }


@elementwise
def mean_max_cwnd(dupthresh: int = 3, counting: Counting = "printed") -> float:
    """E(W), in segments (equation 15)."""
    return sum(n * chance for n, chance in max_cwnd_distribution(dupthresh, counting).items())


@elementwise
def mean_max_cwnd_bound(dupthresh: int = 3) -> float:
    """Theorem 2's bound on the printed E(W): the sum of n s(n - 1) for n above D."""
    survivals = _survivals(_reach(dupthresh), dupthresh, "printed")
    return float((np.arange(1, len(survivals) + 1) * survivals)[int(dupthresh) :].sum())


@elementwise
def round_trip(
    *, path_rtt_s: float, mean_delay_s: float, mixes: int = 1, acks_mixed: bool = True
) -> tuple[float, float]:
    """The mean and variance of the RTT through stop-and-go mixes (equation 14)."""
    require_positive(path_rtt_s=path_rtt_s)
    require_between(0, 1e6, mean_delay_s=mean_delay_s)
    require_whole(0, 1000, mixes=mixes)
    delays = mixes * (2 if acks_mixed else 1)
    return path_rtt_s + delays * mean_delay_s, delays * mean_delay_s**2


@elementwise
def throughput_bps(
    *, mss_bytes: float, rtt_s: float, mean_max_cwnd: float, rtt_variance_s2: float = 0
) -> float:
    """Equation 3: 0.75 E(W) MSS / E(R) x (1 + Var(R) / E(R)^2).

    The last factor is a second-order expansion, so the RTT's deviation must be below its mean.
    Nothing in it stops at the link's rate.
    """
    steady = floyd_fall.throughput_bps(
        mss_bytes=mss_bytes, rtt_s=rtt_s, peak_window_segments=mean_max_cwnd
    )
    require_between(0, rtt_s**2, rtt_variance_s2=rtt_variance_s2)
    return steady * (1 + rtt_variance_s2 / rtt_s**2)


def _reach(dupthresh: int) -> int:
    """A window beyond which no sum changes in double precision."""
    require_whole(1, _MOST_DUPTHRESH, dupthresh=dupthresh)
    return int(1.5 * dupthresh + 10 * math.sqrt(dupthresh)) + 40


def _survivals(most: int, dupthresh: int, counting: Counting) -> NDArray[np.float64]:
    """For each window from 0 to `most`."""
    require_whole(1, _MOST_DUPTHRESH, dupthresh=dupthresh)
    require_one_of("printed", "exact", counting=counting)
    most, dupthresh = int(most), int(dupthresh)
    if counting == "printed":
        # Each packet beyond the first D multiplies the chance by D / n, so no factorial is needed.
        return np.cumprod(dupthresh / np.maximum(np.arange(most + 1), dupthresh), dtype=np.float64)
    # The ACK advances at each arrival that is later than those of all earlier packets. The gaps
    # between such records have the law of a random permutation's cycles, and none may exceed D.
    survivals = np.ones(most + 1)
    for n in range(dupthresh + 1, most + 1):
        survivals[n] = survivals[n - dupthresh : n].sum() / n
    return survivals
