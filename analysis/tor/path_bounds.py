"""The models of paths, applied to one consensus under each rule of selection."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from flowfit.analysis.tor.network import Network
from flowfit.analysis.tor.settings import Paths
from flowfit.models import tor_bound, tor_paths, tor_remedies
from flowfit.models.tor_selection import Floats, Selection

#: The mean of this many drawn paths has a standard error of under 1% on today's network.
PATHS = 20_000
PERCENTILES = np.arange(1, 100)


def bounds(network: Network, settings: Paths) -> Iterator[dict[str, Any]]:
    """Rows of path_bounds, each with all `percentiles` too."""
    for basis, (values, counts) in network.bandwidths.items():
        for name, rule in network.selections(basis, settings.exit_port).items():
            longest = min(settings.max_path_length, int(counts.sum()))
            if name == "uniform":
                found = _exact(values[counts], longest)
            else:
                found = _drawn(rule, values, longest, settings.seed)
            for length, (mean, error, percentiles) in enumerate(found, 1):
                yield {
                    "selection": name,
                    "basis": basis,
                    "path_length": length,
                    "mean_bound": mean,
                    "mean_standard_error": error,
                    **{f"p{p}_bound": percentiles[p - 1] for p in (10, 50, 90)},
                    "percentiles": percentiles,
                }


def remedies(network: Network, settings: Paths) -> Iterator[dict[str, Any]]:
    """Rows of path_remedies, on advertised capacities if they are known."""
    if not (basis := network.best_basis):
        return
    values, counts = network.bandwidths[basis]
    for name, rule in network.selections(basis, settings.exit_port).items():
        outcomes = tor_remedies.frontier(
            rule.only(np.flatnonzero(counts)),
            values[counts],
            circuits=settings.demands(int(counts.sum())),
            adversary_share=settings.adversary_share,
            seed=settings.seed,
        )
        for outcome in outcomes:
            yield {"selection": name, "basis": basis, **outcome._asdict()}


def _exact(values: Floats, longest: int) -> Iterator[tuple[float, float, Floats]]:
    ranked = np.sort(values)
    for length in range(1, longest + 1):
        percentiles = tor_bound.bound_quantiles(ranked, length, PERCENTILES / 100)
        yield tor_bound.mean_bound(ranked, length), 0, percentiles


def _drawn(
    rule: Selection, values: Floats, longest: int, seed: int
) -> Iterator[tuple[float, float, Floats]]:
    """For as many hops as the rule finds relays for."""
    slowest = np.full(PATHS, np.inf)
    with suppress(tor_paths.NoPathError):
        for hop in tor_paths.hops(rule, longest, PATHS, np.random.default_rng(seed)):
            slowest = np.minimum(slowest, values[hop])
            percentiles = np.sort(slowest)[PERCENTILES * PATHS // 100 - 1]
            yield float(slowest.mean()), float(slowest.std() / PATHS**0.5), percentiles
