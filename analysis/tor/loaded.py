"""A network under a fixed demand: what each download gets, how long it takes, and who limits it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from flowfit.analysis.tor.downloads import HOPS
from flowfit.analysis.tor.network import Network
from flowfit.analysis.tor.settings import Paths
from flowfit.models import tor_load, tor_paths, tor_window
from flowfit.models.tor_selection import Floats, Indices, Selection

#: About so many downloads are drawn for a forecast. The relays' chances need more in a large
#: network, where even the likeliest bottleneck is on only one path in a few thousand.
_FORECAST_CIRCUITS, _RANKED_PER_RELAY, _MOST_RANKED = 10_000, 20, 200_000
#: The 5th, 15th, ... 95th percentile of OnionPerf's RTTs to a public server in 2019.
_USUAL_RTTS_S = (0.1, 0.18, 0.29, 0.33, 0.37, 0.43, 0.51, 0.58, 0.66, 0.89)
_LEAST_RTTS = 20


class Model(NamedTuple):
    """A network as the model of load takes it."""

    rule: Selection
    capacities_bps: Floats
    congestion_control: bool
    path_length: int = 3
    conflux: bool = False


class Drawn(NamedTuple):
    """Each array has a row for each download, and a column for each of its circuits."""

    paths: Indices
    rates_bps: Floats
    bottlenecks: Indices
    rtts_s: Floats


def model_of(network: Network, basis: str, settings: Paths, selection: str | None = None) -> Model:
    """By today's rule, or in a list by bandwidth. Raises KeyError if it lacks the `selection`."""
    rules = network.selections(basis, settings.exit_port)
    rules["weighted"] = network.weighted(basis)
    return Model(
        rules[selection or ("today" if "today" in rules else "weighted")],
        network.capacities_bps(basis),
        network.has_congestion_control,
    )


def usual_rtts_s(downloads: pl.DataFrame, samples: pl.DataFrame, settings: Paths) -> Floats:
    """Those of circuits of three relays to a public server on the real network, in order."""
    is_real = (pl.col("origin").is_null(), pl.col("server") == "public")
    of_three = downloads.filter(*is_real, HOPS.is_null())
    timed = of_three.filter(~pl.col("is_filtered_out"))["rtt_s"].drop_nulls()
    measured = np.append(timed, samples.filter(*is_real, measure="rtt")["value"])
    rtts_s = np.sort(measured if len(measured) >= _LEAST_RTTS else _USUAL_RTTS_S)
    return np.asarray(rtts_s * (settings.rtt_s / np.median(rtts_s) if settings.rtt_s else 1))


def draw(
    model: Model, circuits: int, wanted: int, rtts_s: Floats, rng: np.random.Generator
) -> Drawn:
    """About `wanted` downloads, of which `circuits` are busy at a time. Raises NoPathError."""
    copies = tor_load.copies_for(circuits, len(model.capacities_bps), wanted)
    arguments = (model.rule, model.path_length, circuits * copies, rng)
    paths = (
        tor_paths.draw_linked(*arguments) if model.conflux else tor_paths.draw(*arguments)[:, None]
    )
    each = tor_load.in_copies(model.capacities_bps, paths.reshape(-1, model.path_length), copies)
    rates_bps, bottlenecks = each[0].reshape(paths.shape[:2]), each[1].reshape(paths.shape[:2])
    # The RTTs are spread evenly over their distribution, so that they add no luck of their own.
    places = (np.arange(len(paths)) + 0.5) / len(paths) * len(rtts_s) - 0.5
    spread_s = np.interp(places, np.arange(len(rtts_s)), rtts_s)
    own_rtts_s = np.column_stack([rng.permutation(spread_s) for _ in range(paths.shape[1])])
    # A path of three has four stretches, each taken to be as long as any other.
    own_rtts_s *= (model.path_length + 1) / 4
    return Drawn(paths, rates_bps, bottlenecks, own_rtts_s)


def last_byte_s(model: Model, drawn: Drawn, size_bytes: int) -> Floats:
    """From the start: a round trip to connect, and the download."""
    rates_bps, rtts_s = np.maximum(drawn.rates_bps.T, 1), drawn.rtts_s.T
    if model.conflux:
        sending_s = tor_window.conflux_times_s(size_bytes, rates_bps, rtts_s)
    else:
        is_adaptive = model.congestion_control
        sending_s = tor_window.download_times_s(size_bytes, rates_bps[0], rtts_s[0], is_adaptive)
    return np.asarray(rtts_s.min(axis=0) + sending_s)


def rows(network: Network, rtts_s: Floats, settings: Paths) -> Iterator[tuple[str, dict[str, Any]]]:
    """Of load_forecasts and relay_bottlenecks. Raises NoPathError."""
    if not (basis := network.best_basis):
        return
    values, counts = network.bandwidths[basis]
    model, rng = model_of(network, basis, settings), np.random.default_rng(settings.seed)
    demands = settings.demands(int(counts.sum()))
    ranked = min(_FORECAST_CIRCUITS + _RANKED_PER_RELAY * len(values), _MOST_RANKED)
    for circuits in demands:
        is_ranked = circuits == demands[len(demands) // 2]
        wanted = ranked if is_ranked else _FORECAST_CIRCUITS
        drawn = draw(model, circuits, wanted, rtts_s, rng)
        about = {"basis": basis, "circuits": circuits}
        for row in _times(model, drawn, settings):
            yield "load_forecasts", about | row | {"median_rtt_s": np.median(rtts_s)}
        if is_ranked:
            alone = tor_paths.draw(model.rule, 3, ranked, rng)
            yield from (
                ("relay_bottlenecks", about | row)
                for row in _chances(network, values, alone, drawn)
            )


def _times(model: Model, drawn: Drawn, settings: Paths) -> Iterator[dict[str, Any]]:
    for is_adaptive in (False, True):
        times_s: dict[int | None, Floats] = {None: 2 * drawn.rtts_s[:, 0]}
        for size in settings.sizes_bytes:
            times_s[size] = last_byte_s(model._replace(congestion_control=is_adaptive), drawn, size)
        for size_bytes, each_s in times_s.items():
            yield {
                "congestion_control": is_adaptive,
                "measure": "last_byte" if size_bytes else "first_byte",
                "size_bytes": size_bytes,
                **{f"p{share}_s": np.percentile(each_s, share) for share in (10, 50, 90)},
            }


def _chances(network: Network, values: Floats, paths: Indices, busy: Drawn) -> list[dict[str, Any]]:
    on_path = np.bincount(paths.ravel(), minlength=len(values)) / len(paths)
    limiting = np.bincount(busy.bottlenecks.ravel(), minlength=len(values)) / len(busy.paths)
    shares = {
        "path_probability": on_path,
        "bottleneck_probability": tor_paths.bottleneck_shares(values, paths),
        "limiting_probability": limiting,
    }
    relays = network.relays["fingerprint", "nickname"].hstack(pl.DataFrame(shares))
    return relays.with_columns(bandwidth=values).filter(pl.col("path_probability") > 0).to_dicts()
