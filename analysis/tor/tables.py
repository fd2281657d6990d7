"""Joins what all of Tor's files held, and applies the models, one consensus at a time."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from flowfit.analysis import store
from flowfit.analysis.tor import (
    diagnosis,
    downloads,
    fitting,
    forecasts,
    loaded,
    parsed,
    path_bounds,
    percentiles,
    reading,
    what_ifs,
)
from flowfit.analysis.tor.described import Descriptors
from flowfit.analysis.tor.listing import STATUSES
from flowfit.analysis.tor.network import Network
from flowfit.analysis.tor.settings import Paths
from flowfit.base import machine
from flowfit.models.tor_paths import NoPathError
from flowfit.models.tor_selection import Floats

#: Relays are handed on for this many consensuses at a time.
_BATCH = 24
#: How many lists of relays get the full treatment.
_DETAILED_LISTS = 8
_OF_CONSENSUSES = (
    *("consensuses", "path_bounds", "bound_percentiles", "path_remedies"),
    *("load_forecasts", "relay_bottlenecks", "what_ifs"),
)


class _Batch(NamedTuple):
    """What some consensuses give."""

    relays: pl.DataFrame
    #: Each with its table.
    rows: list[tuple[str, dict[str, Any]]]
    #: By consensus, its downloads with their bounds.
    downloads: dict[tuple[Any, ...], pl.DataFrame]


def tables(
    folders: Sequence[Path],
    settings: Paths,
    advance: Callable[[int, int], None] | None = None,
    threads: int = 1,
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each table's name and rows. `relays` comes in parts, if at all, and the others once."""
    stored = parsed.listings(folders)
    descriptors = Descriptors(parsed.descriptors(folders))
    within = timedelta(hours=settings.consensus_within_h)
    timed = downloads.with_consensus(parsed.downloads(folders), stored, within)
    timed_in = timed.partition_by("consensus_id", as_dict=True)
    samples, detailed = parsed.samples(folders), _detailed(stored)

    def network_of(item: parsed.StoredListing) -> Network:
        return Network(listing := item.load(), descriptors.added_to(listing))

    def batch_of(items: Sequence[parsed.StoredListing]) -> _Batch:
        relays, rows, bounded = [], [], {}
        for item, network in zip(items, map(network_of, items), strict=True):
            key = {name: item.header[name] for name in ("consensus_id", "valid_after", "flavour")}
            about = {"source": item.source, "is_cropped": item.is_cropped}
            rows.append(("consensuses", key | _summary(network) | about))
            modelled = _modelled(network, settings, key["consensus_id"] in detailed)
            rows += ((table, key | row) for table, row in modelled)
            if (own := (key["consensus_id"],)) in timed_in:
                cc_alg = network.listing.parameters.get("cc_alg")
                bounded[own] = downloads.with_bounds(timed_in[own], network.relays, cc_alg)
            relays.append(_relays(network, key))
        return _Batch(pl.concat(relays), rows, bounded)

    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    batches = [stored[at : at + _BATCH] for at in range(0, len(stored), _BATCH)]
    for number, batch in enumerate(machine.in_threads(batch_of, batches, threads), 1):
        yield "relays", batch.relays
        timed_in |= batch.downloads
        for table, row in batch.rows:
            rows[table].append(row)
        if advance:
            advance(min(number * _BATCH, len(stored)), len(stored))
    featured = next(
        (network_of(s) for s in stored if s.header["consensus_id"] == detailed[0]), None
    )
    for table, row in _under_load(
        featured, loaded.usual_rtts_s(timed, samples, settings), settings
    ):
        rows[table].append({"consensus_id": detailed[0]} | row)
    for table in _OF_CONSENSUSES:
        yield table, store.frame(table, rows[table])
    bounded = pl.concat([timed.clear(), *timed_in.values()]).sort("download_id")
    predicted, fits = fitting.fit(bounded)
    yield "downloads", predicted[list(store.types_of("downloads"))]
    yield "download_fits", fits
    yield "download_diagnoses", diagnosis.diagnose(bounded)
    yield from forecasts.tables(bounded, samples, settings)
    published = parsed.rows(folders, "download_percentiles")
    yield "download_percentiles", percentiles.table(bounded, samples, published)
    yield "relay_rtts", parsed.rows(folders, "relay_rtts")


def of_files(paths: Iterable[Path], settings: Paths) -> dict[str, pl.DataFrame]:
    """For files with few consensuses, since `relays` is only its last part."""
    with tempfile.TemporaryDirectory() as scratch:
        reading.read(paths, Path(scratch))
        return dict(tables([Path(scratch)], settings))


def _detailed(stored: Sequence[parsed.StoredListing]) -> list[str]:
    """The latest document of each origin and sort, and the largest few lists. The one that says
    most of the real network comes first."""

    def merit(item: parsed.StoredListing) -> tuple[Any, ...]:
        origin, flavour, moment = map(item.header.get, ("origin", "flavour", "valid_after"))
        is_real = (origin != "lab", not item.is_cropped, origin is None, flavour in STATUSES)
        return *is_real, moment.timestamp() if moment else 0, item.entries, flavour

    ranked = sorted(stored, key=merit, reverse=True)
    kept: dict[tuple[Any, ...], str] = {}
    lists = count()
    for header in (item.header for item in ranked):
        if header["flavour"] == "list":
            sort: tuple[Any, ...] = (min(next(lists), _DETAILED_LISTS - 1),)
        else:
            sort = (header["origin"], header["flavour"] in STATUSES)
        kept.setdefault(sort, header["consensus_id"])
    return list(kept.values())


def _under_load(
    network: Network | None, rtts_s: Floats, settings: Paths
) -> Iterator[tuple[str, dict[str, Any]]]:
    # The private network's weights and advertised capacities mean nothing.
    network = None if network and network.listing.origin == "lab" else network
    with suppress(NoPathError):
        yield from loaded.rows(network, rtts_s, settings) if network else ()
    yield from (("what_ifs", row) for row in what_ifs.rows(network, rtts_s, settings))


def _modelled(
    network: Network, settings: Paths, is_detailed: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in path_bounds.bounds(network, settings):
        bounds = row.pop("percentiles")
        yield "path_bounds", row
        if is_detailed:
            for percentile, bound in enumerate(bounds, 1):
                yield "bound_percentiles", row | {"percentile": percentile, "bound": bound}
    if is_detailed:
        yield from (("path_remedies", row) for row in path_bounds.remedies(network, settings))


def _summary(network: Network) -> dict[str, Any]:
    listing, is_running = network.listing, network.is_running
    has_flags = network.relays["flags"].null_count() == 0
    is_exit = network.has["Exit"] & ~network.has["BadExit"]
    has_policy = network.relays["exit_policy"].is_not_null().to_numpy()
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
        "relays_with_policy": int((is_running & has_policy).sum()),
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
