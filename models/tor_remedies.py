"""The remedies in Section III-C of Pries et al., as throughput under load against anonymity.

Paths have three relays. Throughput is in the unit of the bandwidths.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flowfit.models import tor_load, tor_paths
from flowfit.models.tor_anonymity import both_ends_probability, entropy_bits
from flowfit.models.tor_selection import Floats, Indices, Mask, Selection

__all__ = ["Outcome", "frontier"]

TOP_SHARES = (0.5, 0.25, 0.1, 0.05)
#: The share of all circuits that get the fast class, which has half of all bandwidth.
PRIORITY_SHARE = 0.25
#: About so many circuits are drawn for each outcome.
_LEAST_CIRCUITS = 20_000


class Outcome(NamedTuple):
    #: `none`, `top`, `fast_class`, `slow_class` or `matched_middle`.
    remedy: str
    #: The share of the relays that it uses.
    relay_share: float
    #: The circuits in the whole network.
    circuits: int
    #: With a path to itself.
    mean_bound: float
    mean_throughput: float
    p10_throughput: float
    p50_throughput: float
    #: Of the path: the sum over its three positions.
    entropy_bits: float
    both_ends_probability: float


def frontier(
    selection: Selection,
    bandwidths: ArrayLike,
    *,
    circuits: Sequence[int],
    adversary_share: float = 0.1,
    seed: int = 1,
) -> list[Outcome]:
    """The rule as it is and with each remedy, under each number of busy `circuits`.

    A remedy that leaves too few relays for a path is left out.
    """
    values = np.asarray(bandwidths, dtype=np.float64)
    if min(circuits, default=0) < 1:
        raise ValueError("circuits must be a list of numbers, each at least 1")
    outcomes: list[Outcome] = []
    for remedy, allowed, load_share in _remedies(values):
        rule = selection.among(allowed)
        exposure = both_ends_probability(rule, values, adversary_share)
        with suppress(tor_paths.NoPathError):
            for count in circuits:
                own = max(1, round(count * load_share))
                copies = tor_load.copies_for(own, len(values), _LEAST_CIRCUITS)
                paths, bits = _paths(remedy, rule, values, own * copies, seed)
                rates, _ = tor_load.in_copies(values, paths, copies)
                speeds = (
                    values[paths].min(1).mean(),
                    rates.mean(),
                    *np.quantile(rates, [0.1, 0.5]),
                )
                bound, mean, low, median = map(float, speeds)
                share = float(allowed.mean())
                outcomes.append(
                    Outcome(remedy, share, count, bound, mean, low, median, bits, exposure)
                )
    return outcomes


def _remedies(values: Floats) -> Iterator[tuple[str, Mask, float]]:
    """Each with the relays that it uses, and its share of the circuits."""
    order = np.argsort(-values, kind="stable")
    ranks = np.argsort(order)
    yield "none", ranks >= 0, 1
    for share in TOP_SHARES:
        yield "top", ranks < round(share * len(values)), 1
    is_fast = ranks <= np.searchsorted(np.cumsum(values[order]), values.sum() / 2)
    yield "fast_class", is_fast, PRIORITY_SHARE
    yield "slow_class", ~is_fast, 1 - PRIORITY_SHARE
    yield "matched_middle", ranks >= 0, 1


def _paths(
    remedy: str, rule: Selection, values: Floats, count: int, seed: int
) -> tuple[Indices, float]:
    """Paths, and their entropy."""
    random = np.random.default_rng(seed)
    if remedy == "matched_middle":
        paths, middle_bits = tor_paths.draw_matched(rule, values, count, random)
    else:
        paths, middle_bits = tor_paths.draw(rule, 3, count, random), entropy_bits(rule.middle)
    return paths, entropy_bits(rule.guard) + middle_bits + entropy_bits(rule.exit)
