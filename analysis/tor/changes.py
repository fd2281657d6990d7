"""Makes a what-if's change to a network, and says it in words."""

from dataclasses import replace

import numpy as np
import polars as pl

from flowfit.analysis.tor import loaded
from flowfit.analysis.tor.loaded import Model
from flowfit.analysis.tor.network import BPS_OF_WEIGHT, Network
from flowfit.analysis.tor.settings import RELAYS, Added, Change, Paths
from flowfit.base import units
from flowfit.models import tor_balance, tor_selection
from flowfit.models.tor_selection import Mask

_FLAGS = {flag.lower(): flag for flag in tor_selection.FLAGS}
_RULES = {
    "uniform": "uniformly",
    "weighted": "by bandwidth",
    "paper": "by Tor's 2007 rule",
    "today": "by Tor's current rule",
}
_MOST_NAMED = 3


class ChangeError(Exception):
    """The change cannot be made to this network."""


def applied(change: Change, network: Network, basis: str, settings: Paths) -> Model:
    """Raises ChangeError. Relays are named as they are before the change."""
    is_kept = ~_any_of(change.drop, network, basis)
    factors = np.ones(len(is_kept))
    for words, factor in change.reweight.items():
        factors[_named(words, network, basis)] *= factor
    added = [_relays(each, network) for each in change.add]
    relays = pl.concat([network.relays.filter(is_kept), *added], how="diagonal_relaxed")
    factors = np.append(factors[is_kept], np.ones(sum(map(len, added))))
    changed = Network(network.listing, relays, least_described=0)
    if basis not in changed.bandwidths:
        raise ChangeError("it leaves no relay")
    for flag in ("Guard", "Exit"):
        if network.has[flag].any() and not (changed.has[flag] & (factors > 0)).any():
            raise ChangeError(f"it leaves no {flag.lower()}")
    if network.listing.bandwidth_weights and (change.drop or change.add or change.reweight):
        # The authorities would balance the positions anew.
        weights = relays["consensus_weight"].fill_null(0).to_numpy() * factors
        balance = tor_balance.bandwidth_weights(weights, changed.has, network.weight_scale)
        changed.listing = replace(network.listing, bandwidth_weights=balance)
    try:
        model = loaded.model_of(changed, basis, settings, change.selection)
    except KeyError:
        raise ChangeError("Tor's current rule (`today`) needs a consensus with weights") from None
    is_adaptive = change.congestion_control
    return model._replace(
        rule=model.rule.among(factors),
        congestion_control=change.conflux
        or (model.congestion_control if is_adaptive is None else is_adaptive),
        path_length=change.path_length,
        conflux=change.conflux,
    )


def in_words(change: Change, network: Network, basis: str) -> str:
    """Raises ChangeError."""

    def some(names: list[str]) -> str:
        values, _ = network.bandwidths[basis]
        chosen = _any_of(names, network, basis)
        which = f"{', '.join(names)}; " if len(names) <= _MOST_NAMED else ""
        share = units.percent(float(values[chosen].sum() / values.sum()))
        return f"{units.count(int(chosen.sum()), 'relay')} ({which}{share} of the bandwidth)"

    parts = [f"drop {some(change.drop)}"] if change.drop else []
    for added in change.add:
        kind = added.kind if _has_flags(network) else "relay"
        parts.append(f"add {units.count(added.count, kind)} of {units.rate(added.rate_bps)}")
    for factor in dict.fromkeys(change.reweight.values()):
        names = [name for name, own in change.reweight.items() if own == factor]
        parts.append(f"multiply the weight of {some(names)} by {factor:g}")
    parts += [f"use paths of {change.path_length} relays"] * (change.path_length != 3)
    parts += [f"pick relays {_RULES[change.selection]}"] if change.selection else []
    if (is_adaptive := change.congestion_control) is not None:
        same = ", as it does already" * (is_adaptive == network.has_congestion_control)
        parts.append(f"use {'congestion control' if is_adaptive else 'fixed windows'}{same}")
    if change.conflux:
        parts.append("spread each download over two circuits (conflux)")
        if is_adaptive is None and not network.has_congestion_control:
            parts.append("switch on congestion control, which conflux needs")
    return "; ".join(parts)


def _any_of(names: list[str], network: Network, basis: str) -> Mask:
    chosen = np.zeros(len(network.relays), dtype=bool)
    for words in names:
        chosen |= _named(words, network, basis)
    return chosen


def _named(words: str, network: Network, basis: str) -> Mask:
    match, (values, counts) = RELAYS.fullmatch(words), network.bandwidths[basis]
    assert match
    if match["end"]:
        places = np.flatnonzero(counts)
        sign = 1 if match["end"].lower() == "slowest" else -1
        ranked = places[np.argsort(sign * values[places], kind="stable")]
        count = float(match["count"]) * (len(ranked) / 100 if match["percent"] else 1)
        chosen = np.isin(np.arange(len(values)), ranked[: round(count)])
    elif match["flag"]:
        chosen = network.has[_FLAGS[match["flag"].lower()]] == (match["test"].lower() == "flag")
    else:
        column = "fingerprint" if match["fingerprint"] else "nickname"
        is_same = network.relays[column].str.to_lowercase() == match[column].lower()
        chosen = is_same.fill_null(False).to_numpy()
    if not (chosen & counts).any():
        raise ChangeError(f"`{words}` names no running relay with a known bandwidth")
    return np.asarray(chosen & counts)


def _has_flags(network: Network) -> bool:
    """Without them, any relay can serve anywhere."""
    return not network.relays["flags"].has_nulls()


def _relays(added: Added, network: Network) -> pl.DataFrame:
    """Each gets the weight that the network gives to so much capacity."""
    totals = {basis: values.sum() for basis, (values, _) in network.bandwidths.items()}
    has_both = totals.get("weight") and totals.get("advertised")
    weight = added.rate_bps * (
        totals["weight"] / totals["advertised"] if has_both else 1 / BPS_OF_WEIGHT
    )
    own = {"guard": "Guard ", "middle": "", "exit": "Exit "}[added.kind]
    relay = {
        "flags": f"{own}Fast Running Stable V2Dir Valid" if _has_flags(network) else None,
        "consensus_weight": max(1, round(weight)) if "weight" in totals else None,
        "advertised_bps": added.rate_bps if "advertised" in totals else None,
    }
    schema = {name: network.relays.schema[name] for name in relay}
    return pl.DataFrame([relay] * added.count, schema=schema)
