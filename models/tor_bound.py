"""Pries, Yu, Graham and Fu, "On Performance Bottleneck of Anonymous Communication Networks".

A path is no faster than its slowest relay. These functions describe that bound for a path of
distinct relays drawn uniformly, each with its whole bandwidth to spare. Results are in the unit
of the bandwidths.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_loss_rate, require_positive

__all__ = [
    "bandwidth_share",
    "bound_distribution",
    "bound_quantile",
    "hop_throughput_bps",
    "mean_bound",
    "path_throughput",
    "top_mean_bound",
]


@elementwise
def hop_throughput_bps(*, packet_bytes: float, rtt_s: float, loss_rate: float) -> float:
    """Equation 1, for the TCP connection between two hops: 1.5 sqrt(1/3) B / (d sqrt(p)).

    It is the square-root law with delayed ACKs, and like it holds for p below about 2%.
    """
    require_positive(packet_bytes=packet_bytes, rtt_s=rtt_s)
    require_loss_rate(loss_rate)
    return 1.5 * math.sqrt(1 / 3) * 8 * packet_bytes / (rtt_s * math.sqrt(loss_rate))


def path_throughput(hop_throughputs: ArrayLike) -> float:
    """Equation 2: each hop has a connection of its own, so the slowest decides."""
    return float(_checked(hop_throughputs).min())


def mean_bound(bandwidths: ArrayLike, path_length: int) -> float:
    """Lemma 1: with B_1 >= ... >= B_n, the sum over k of C(k-1, m-1) B_k / C(n, m).

    By Theorem 1 it never grows with the path's length.
    """
    ranked, within_top = _ranked(bandwidths, path_length)
    return float(np.diff(within_top) @ ranked)


def top_mean_bound(bandwidths: ArrayLike, path_length: int, top: int) -> float:
    """B(l, m) of Theorem 2: Lemma 1 for the `top` fastest relays alone."""
    values = np.sort(_checked(bandwidths))
    if not 1 <= top <= len(values):
        raise ValueError(f"top must be from 1 to the {len(values)} relays, not {top}")
    return mean_bound(values[-top:], path_length)


def bound_distribution(
    bandwidths: ArrayLike, path_length: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The distinct bandwidths from the smallest up, and the chance that each is the bound."""
    ranked, within_top = _ranked(bandwidths, path_length)
    values, places = np.unique(ranked, return_inverse=True)
    return values, np.bincount(places, np.diff(within_top)).astype(np.float64)


def bandwidth_share(bandwidths: ArrayLike, limits: ArrayLike) -> NDArray[np.float64]:
    """Equation 7: the share of all bandwidth that the relays up to each limit hold.

    It is also the chance that a pick by bandwidth is no faster than the limit.
    """
    values = np.sort(_checked(bandwidths))
    if not values[-1]:
        raise ValueError("bandwidths must not all be 0")
    shares = np.append(0, np.cumsum(values)) / values.sum()
    return np.asarray(shares[np.searchsorted(values, np.asarray(limits), side="right")])


def bound_quantile(bandwidths: ArrayLike, path_length: int, share: float) -> float:
    """The least bandwidth at or below which the bound lies for that `share` of all paths."""
    return float(bound_quantiles(bandwidths, path_length, [share])[0])


def bound_quantiles(
    bandwidths: ArrayLike, path_length: int, shares: ArrayLike
) -> NDArray[np.float64]:
    """`bound_quantile` for several shares at once."""
    wanted = np.asarray(shares, dtype=np.float64)
    if len(wrong := wanted[~((wanted > 0) & (wanted <= 1))]):
        raise ValueError(f"share must be above 0 and at most 1, not {wrong[0]}")
    ranked, within_top = _ranked(bandwidths, path_length)
    # The margin keeps rounding from moving a share that falls exactly on a step.
    faster = np.searchsorted(within_top, 1 - wanted + 1e-12, side="right") - 1
    return ranked.take(faster, mode="clip")


def _ranked(
    bandwidths: ArrayLike, path_length: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The bandwidths from the largest down, and for k from 0 to n the chance that a path lies
    within the top k, which is C(k, m) / C(n, m)."""
    values = _checked(bandwidths)
    count = len(values)
    if not 1 <= path_length <= count:
        raise ValueError(f"path_length must be from 1 to the {count} relays, not {path_length}")
    within_top = np.ones(count + 1)
    for hop in range(path_length):
        within_top *= np.maximum(np.arange(count + 1) - hop, 0) / (count - hop)
    return np.sort(values)[::-1], within_top


def _checked(bandwidths: ArrayLike) -> NDArray[np.float64]:
    values = np.asarray(bandwidths, dtype=np.float64)
    if values.ndim != 1 or not len(values) or not np.all(np.isfinite(values) & (values >= 0)):
        raise ValueError("bandwidths must be a list of finite numbers, none of them negative")
    return values
