"""Joins what all of Tor's files held, and applies the models, one consensus at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from flowfit.analysis import store
from flowfit.analysis.tor import downloads, fitting, parsed, path_bounds
from flowfit.analysis.tor.described import Descriptors
from flowfit.analysis.tor.listing import STATUSES
from flowfit.analysis.tor.network import Network
from flowfit.analysis.tor.settings import Paths

#: Relays are handed on for this many consensuses at a time.
_BATCH = 24
#: How many lists of relays get the full treatment.
_DETAILED_LISTS = 8


def tables(
    folders: Sequence[Path], settings: Paths, advance: Callable[[int, int], None] | None = None
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each table's name and rows. `relays` comes in parts, if at all, and the others once."""
    stored = parsed.listings(folders)
    descriptors = Descriptors(parsed.descriptors(folders))
    timed = downloads.with_consensus(parsed.downloads(folders), stored)
    timed_in = timed.partition_by("consensus_id", as_dict=True)
    detailed = _detailed(stored)
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    relays: list[pl.DataFrame] = []
    for done, item in enumerate(stored, 1):
        listing = item.load()
        network = Network(listing, descriptors.added_to(listing))
        key = {name: item.header[name] for name in ("consensus_id", "valid_after", "flavour")}
        rows["consensuses"].append(key | _summary(network) | {"source": item.source})
        for table, row in _modelled(network, settings, listing.consensus_id in detailed):
            rows[table].append(key | row)
        if (own := (listing.consensus_id,)) in timed_in:
            timed_in[own] = downloads.with_bounds(timed_in[own], network.relays)
        relays.append(_relays(network, key))
        if len(relays) == _BATCH or done == len(stored):
            yield "relays", pl.concat(relays)
            relays = []
            if advance:
                advance(done, len(stored))
    for table in ("consensuses", "path_bounds", "bound_percentiles", "path_remedies"):
        yield table, store.frame(table, rows[table])
    bounded = pl.concat([timed.clear(), *timed_in.values()]).sort("started_at", "client")
    yield from zip(("downloads", "download_fits"), fitting.fit(bounded), strict=True)


def _detailed(stored: Sequence[parsed.StoredListing]) -> set[str]:
    """The latest document of each origin and sort, and the first few lists."""
    headers = [item.header for item in stored]
    lists = (header["consensus_id"] for header in headers if header["flavour"] == "list")
    latest = {
        (header["origin"], header["flavour"] in STATUSES): header["consensus_id"]
        for header in headers
        if header["flavour"] != "list"
    }
    return {*latest.values(), *islice(lists, _DETAILED_LISTS)}


def _modelled(
    network: Network, settings: Paths, is_detailed: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in path_bounds.bounds(network, settings):
        percentiles = row.pop("percentiles")
        yield "path_bounds", row
        if is_detailed:
            for percentile, bound in enumerate(percentiles, 1):
                yield "bound_percentiles", row | {"percentile": percentile, "bound": bound}
    if is_detailed:
        yield from (("path_remedies", row) for row in path_bounds.remedies(network, settings))


def _summary(network: Network) -> dict[str, Any]:
    listing, is_running = network.listing, network.is_running
    has_flags = network.relays["flags"].null_count() == 0
    is_exit = network.has["Exit"] & ~network.has["BadExit"]
    weights, capacities = map(network.bandwidths.get, ("weight", "advertised"))
    return {
        "declared_origin": listing.origin,
        "consensus_method": listing.method,
        "entries": len(is_running),
        "relays": int(is_running.sum()),
        "guards": int((is_running & network.has["Guard"]).sum()) if has_flags else None,
        "exits": int((is_running & is_exit).sum()) if has_flags else None,
        "described_relays": int((is_running & network.relays["is_described"].to_numpy()).sum()),
        "total_bandwidth": weights and int(weights[0].sum()),
        "total_advertised_bps": capacities and capacities[0].sum(),
        "cc_alg": listing.parameters.get("cc_alg"),
    }


def _relays(network: Network, key: dict[str, Any]) -> pl.DataFrame:
    types, rule = store.types_of("relays"), network.today()
    has_chance = pl.col("consensus_weight").is_not_null() & pl.col("flags").is_not_null()
    chances = {
        f"{position}_probability": pl.when(has_chance).then(pl.Series(getattr(rule, position)))
        for position in ("guard", "middle", "exit")
    }
    constants = {name: pl.lit(value, types[name]) for name, value in key.items()}
    relays = network.relays.with_columns(**chances, **constants, flags=network.flag_lists())
    return relays[list(types)]
