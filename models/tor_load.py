"""What circuits get when they share relays, which Lemma 1 of Pries et al. leaves out."""

import numpy as np
from numpy.typing import ArrayLike

from flowfit.models.tor_selection import Floats, Indices

__all__ = ["fair_rates"]

#: It moves the mean and the median by about 0.1%.
_TOLERANCE = 0.03
#: Bounds the memory that copies of a network take.
_MOST_COPIED_RELAYS = 1_000_000


def fair_rates(bandwidths: ArrayLike, paths: ArrayLike, *, tolerance: float = 1e-12) -> Floats:
    """The max-min fair rate of each path, which is a row of distinct relays by their places.

    Every circuit takes all that it can get, and none can gain but from one that has no more.
    Rates are in the unit of the bandwidths. Rates that differ by less than the share `tolerance`
    count as equal, which takes far fewer steps and never overloads a relay.
    """
    return _settled(bandwidths, paths, tolerance)[0]


def in_copies(bandwidths: Floats, paths: Indices, copies: int) -> tuple[Floats, Indices]:
    """Each path's rate and the relay that sets it, if the paths are dealt in equal runs to so many
    copies of the network."""
    apart = np.repeat(np.arange(copies) * len(bandwidths), len(paths) // copies)
    rates, full = _settled(np.tile(bandwidths, copies), paths + apart[:, None], _TOLERANCE)
    return rates, full - apart


def copies_for(circuits: int, relays: int, wanted: int) -> int:
    """A light load is drawn again and again, until about `wanted` circuits have been seen."""
    return max(1, min(wanted // circuits, _MOST_COPIED_RELAYS // relays))


def _settled(bandwidths: ArrayLike, paths: ArrayLike, tolerance: float) -> tuple[Floats, Indices]:
    spare = np.array(bandwidths, dtype=np.float64)
    hops = np.asarray(paths, dtype=np.int64).T
    if spare.ndim != 1 or not np.all(np.isfinite(spare) & (spare >= 0)):
        raise ValueError("bandwidths must be a list of finite numbers, none of them negative")
    if hops.ndim != 2 or not np.all((hops >= 0) & (hops < len(spare))):
        raise ValueError(f"paths must be rows of numbers from 0 to {len(spare) - 1}")
    if not tolerance >= 0:
        raise ValueError(f"tolerance must not be negative, not {tolerance}")
    rates, waiting = np.zeros(hops.shape[1]), np.arange(hops.shape[1])
    bottlenecks = np.zeros(len(rates), dtype=np.int64)
    while len(waiting):
        users = np.bincount(hops.ravel(), minlength=len(spare))
        offers = (spare / np.maximum(users, 1))[hops]
        least = offers.min(axis=0)
        # A relay is full if no circuit of its own is offered less elsewhere. Offers only rise,
        # so all such relays can be settled at once.
        is_outbid = np.zeros(len(spare), dtype=bool)
        is_outbid[hops[offers > least * (1 + tolerance)]] = True
        is_done = ~is_outbid[hops].all(axis=0)
        rates[waiting[is_done]] = least[is_done]
        done = np.flatnonzero(is_done)
        bottlenecks[waiting[done]] = hops[offers[:, done].argmin(axis=0), done]
        taken = np.bincount(
            hops[:, is_done].ravel(), np.tile(least[is_done], len(hops)), len(spare)
        )
        spare = np.maximum(spare - taken, 0)
        waiting, hops = waiting[~is_done], hops[:, ~is_done]
    return rates, bottlenecks
