"""What a change to the network would bring, with the same demand before and after."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from flowfit.analysis.tor import changes, loaded
from flowfit.analysis.tor.loaded import Model
from flowfit.analysis.tor.network import Network
from flowfit.analysis.tor.settings import Paths
from flowfit.base.errors import UsageError
from flowfit.models import tor_anonymity, tor_paths
from flowfit.models.tor_selection import Floats

#: The intervals come from so many independent draws, each of about so many downloads.
_BATCHES, _BATCH_CIRCUITS = 8, 5000
#: A quantity's name, and the size that it is about.
_Quantity = tuple[str, int | None]


def rows(network: Network | None, rtts_s: Floats, settings: Paths) -> Iterator[dict[str, Any]]:
    """Of the what_ifs table. Raises UsageError."""
    if not settings.what_if:
        return
    if not network or not (basis := network.best_basis):
        raise UsageError(
            "a what-if needs a consensus or a list of relays, which has bandwidths and is not from"
            " `flowfit tor lab`"
        )
    demands = settings.demands(int(network.bandwidths[basis][1].sum()))
    before: dict[int, dict[_Quantity, Floats]] = {}
    unchanged = loaded.model_of(network, basis, settings)
    for number, change in enumerate(settings.what_if, 1):
        try:
            words = changes.in_words(change, network, basis)
            changed = changes.applied(change, network, basis, settings)
            before = before or {n: _outcomes(unchanged, n, rtts_s, settings) for n in demands}
            after = {n: _outcomes(changed, n, rtts_s, settings) for n in demands}
        except (changes.ChangeError, tor_paths.NoPathError) as error:
            which = f"what-if {number}" if len(settings.what_if) > 1 else "the what-if"
            is_scarce = isinstance(error, tor_paths.NoPathError)
            cause = "too few of the relays can make up such paths" if is_scarce else error
            on = (
                network.listing.consensus_id
                if network.listing.valid_after
                else "the list of relays"
            )
            raise UsageError(f"{which} cannot be tried on {on}: {cause}") from None
        for circuits, outcomes in after.items():
            for (quantity, size_bytes), values in outcomes.items():
                yield {
                    "what_if": number,
                    "change": words,
                    "basis": basis,
                    "circuits": circuits,
                    "quantity": quantity,
                    "size_bytes": size_bytes,
                    **_compared(before[circuits][quantity, size_bytes], values),
                }


def _outcomes(
    model: Model, circuits: int, rtts_s: Floats, settings: Paths
) -> dict[_Quantity, Floats]:
    """Each quantity in each batch."""
    batches = []
    for batch in range(_BATCHES):
        rng = np.random.default_rng([settings.seed, batch])
        drawn = loaded.draw(model, circuits, _BATCH_CIRCUITS, rtts_s, rng)
        rates_bps = drawn.rates_bps.sum(axis=1)
        found: dict[_Quantity, Any] = {("mean_bps", None): rates_bps.mean()}
        found |= {(f"p{p}_bps", None): np.percentile(rates_bps, p) for p in (10, 50)}
        for size in settings.sizes_bytes:
            found["last_byte_s", size] = np.median(loaded.last_byte_s(model, drawn, size))
        batches.append(found)
    outcomes = {name: np.array([found[name] for found in batches]) for name in batches[0]}
    if not model.conflux:
        share = settings.adversary_share
        exposure = tor_anonymity.both_ends_probability(model.rule, model.capacities_bps, share)
        outcomes["both_ends_probability", None] = np.array([exposure])
    return outcomes


def _compared(before: Floats, after: Floats) -> dict[str, float]:
    """The interval is Student's, for the logarithms of the batches' ratios."""
    found = {"before": float(before.mean()), "after": float(after.mean())}
    if found["before"]:
        found["ratio"] = found["after"] / found["before"]
    if len(before) > 1 and min(before.min(), after.min()) > 0:
        error = np.log(after / before).std(ddof=1) / np.sqrt(len(before))
        margin = float(np.exp(special.stdtrit(len(before) - 1, 0.975) * error))
        found |= {"ci_low": found["ratio"] / margin, "ci_high": found["ratio"] * margin}
    return found
