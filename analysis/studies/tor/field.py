"""The paper's measurements, on the real downloads and round trips that the inputs have."""

from functools import partial

import numpy as np
import polars as pl

from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings
from flowfit.analysis.studies.tor.measured import FALLS, FOLLOWS, NO_FASTER
from flowfit.analysis.studies.tor.sources import Population
from flowfit.analysis.tor import fitting
from flowfit.models import tor_bound

#: With fewer downloads or round trips, a figure is mere chance.
LEAST_SAMPLES = 20
_SET = ["client", "server", "size_bytes"]
_THROUGHPUT = "Throughput (Mbit/s)"
_claim = partial(Claim, origin="measured")
_half_below_100_ms = partial(
    _claim,
    location="Fig. 8",
    claim="In 2007, about 50% of the round-trip times between relays were below 100 ms.",
    # Later ones are shown beside it, and cannot make it fail.
    missing_data="round-trip times between a uniform sample of the relays of 2007",
    tolerance=rule.share(50, whole=100),
)
_long_rtts_cost = partial(
    _claim,
    location="Section IV-B",
    claim="Long round-trip times lower a path's throughput.",
    quantity="Mean throughput of the fifth of the downloads with the longest RTTs, divided by that "
    "of the fifth with the shortest",
    tolerance=rule.LESS,
)


def slowest_relay(downloads: pl.DataFrame) -> Findings:
    """Equation 2, and the match of theory in the largest set whose relays are known."""
    timed = downloads.with_columns(measured_bps=pl.coalesce("steady_bps", "goodput_bps"))
    if len(limited := timed.filter(pl.col("min_rate_limit_bps") > 0)) >= LEAST_SAMPLES:
        yield _claim(
            location="Equation 2",
            claim=NO_FASTER,
            quantity=f"Largest throughput of {len(limited):,} real downloads, divided by that "
            "relay's "
            "rate limit",
            measured=float(
                (limited["measured_bps"] / limited["min_rate_limit_bps"]).to_numpy().max()
            ),
            tolerance=rule.NO_MORE,
        )
    known = {
        b: _largest(timed.filter(pl.col(fitting.BASES[b]) > 0)) for b in ("advertised", "weight")
    }
    # Capacities are what the paper used.
    basis = "advertised" if len(known["advertised"]) >= LEAST_SAMPLES else "weight"
    fitted = fitting.by_the_paper(known[basis], basis).drop_nulls("predicted_bps")
    if len(fitted) < LEAST_SAMPLES:
        return
    yield _claim(
        location="Equation 2",
        claim=FOLLOWS,
        quantity="Median relative error of a prediction that is calibrated on other paths, in "
        f"{len(fitted):,} real downloads",
        measured=estimates.median((fitted["predicted_bps"] / fitted["measured_bps"] - 1).abs()),
        tolerance=rule.SMALL_ERROR,
    )
    fifths = _in_parts(fitted, fitting.BASES[basis], 5)
    scale, unit = (1, "consensus weight") if basis == "weight" else (1e6, "capacity (Mbit/s)")
    bounds = [np.median(part[fitting.BASES[basis]]) / scale for part in fifths]
    series = [
        Series(
            "the paper's model",
            "model",
            bounds,
            [np.median(p["predicted_bps"]) / 1e6 for p in fifths],
        ),
        Series(
            "real downloads",
            "measured",
            bounds,
            [estimates.median(p["measured_bps"] / 1e6) for p in fifths],
        ),
    ]
    yield Plot(
        "real-slowest-relay",
        f"The median throughput of {len(fitted):,} real downloads {_when(fitted['started_at'])}, "
        "in fifths by "
        "their slowest relay. The paper's model would have it in proportion."
        + " They are from an onion service, whose half of the path is unknown."
        * (fitted["server"][0] == "onion"),
        [Panel(f"The path's least {unit}", _THROUGHPUT, series, x_is_log=True, y_is_log=True)],
    )


def lengths(downloads: pl.DataFrame, network: Population) -> Findings:
    """Fig. 7, if one client tried several lengths."""
    public = downloads.filter(pl.len().over(*_SET, "path_length") >= LEAST_SAMPLES, server="public")
    known = public.drop_nulls(["path_length", "rtt_s", "duration_s"])
    varied = _largest(known.filter(pl.col("path_length").n_unique().over(_SET) > 1))
    if varied.is_empty():
        return
    parts = {
        m: rows
        for (m,), rows in varied.sort("path_length").group_by("path_length", maintain_order=True)
    }
    hops, rates = list(parts), {m: rows["goodput_bps"] / 1e6 for m, rows in parts.items()}
    lemma = {
        m: tor_bound.mean_bound(network.bandwidths_bps, m)
        for m in hops
        if m <= len(network.bandwidths_bps)
    }
    steps = [(FALLS, hops[0], hops[-1], rule.LESS)]
    if {3, 4} <= set(hops):
        steps.append(
            ("Throughput falls little from three real relays to four.", 3, 4, rule.LITTLE_LESS)
        )
    for claim, short, long, tolerance in steps:
        is_modelled = long in lemma and network.origin == "measured"
        yield _claim(
            location="Fig. 7",
            claim=claim,
            quantity=f"Mean throughput with {long} real relays, divided by that with {short}",
            model=lemma[long] / lemma[short] if is_modelled else None,
            measured=estimates.ratio(rates[long], rates[short]),
            tolerance=tolerance,
        )
    first = rates[hops[0]].to_numpy().mean()
    name = "real downloads"
    throughputs = [
        Series(name, "measured", hops, map(estimates.mean, rates.values())),
        Series(
            "Lemma 1", "model", lemma, [first * each / lemma[hops[0]] for each in lemma.values()]
        ),
    ]
    medians = {
        label: [
            Series(
                name, "measured", hops, [estimates.median(rows[column]) for rows in parts.values()]
            )
        ]
        for label, column in (("Median time (s)", "duration_s"), ("Median RTT (s)", "rtt_s"))
    }
    yield Plot(
        "real-length",
        f"The paper's Fig. 7 on {len(varied):,} real downloads {_when(varied['started_at'])}. "
        "Lemma 1 is on "
        f"{network.counted}, and is scaled to the shortest path. The "
        "round trip grows with the path too, which the lemma leaves out.",
        [
            Panel("Relays in the path", label, series)
            for label, series in {"Mean throughput (Mbit/s)": throughputs, **medians}.items()
        ],
    )


def round_trips(rtts: pl.DataFrame, downloads: pl.DataFrame) -> Findings:
    """Fig. 8, and what the paper concludes from it."""
    if len(rtts) >= LEAST_SAMPLES:
        rtts_ms = np.sort(rtts["rtt_s"]) * 1000
        yield _half_below_100_ms(
            quantity=f"Percent of {len(rtts):,} times {_when(rtts['measured_at'])}, by Ting",
            measured=estimates.mean(100 * (rtts_ms < 100)),
        )
        limits = np.linspace(0, max(150, np.quantile(rtts_ms, 0.995)), 150)
        series = [
            Series(
                "relays",
                "measured",
                limits,
                np.searchsorted(rtts_ms, limits, "right") / len(rtts),
                "line",
            ),
            Series("relays", "paper", [100], [0.5]),
        ]
        yield Plot(
            "real-rtts",
            f"The paper's Fig. 8: {len(rtts):,} round trips between real relays "
            f"{_when(rtts['measured_at'])}, by Ting. Its pairs need not be a uniform sample. The "
            "paper's point is of 2007, and was estimated through DNS servers.",
            [Panel("RTT between two relays (ms)", "Share at or below", series)],
        )
    else:
        yield _half_below_100_ms(quantity="Percent")
    # The rate over the second half does not have the first round trip in it.
    timed = _largest(downloads.drop_nulls(["rtt_s", "steady_bps"]))
    if len(timed) >= 2 * LEAST_SAMPLES:
        fifths = _in_parts(timed, "rtt_s", 5)
        yield _long_rtts_cost(
            measured=estimates.ratio(fifths[-1]["steady_bps"], fifths[0]["steady_bps"])
        )
        middles_s = [np.median(part["rtt_s"]) for part in fifths]
        means = [estimates.mean(part["steady_bps"] / 1e6) for part in fifths]
        yield Plot(
            "real-rtt-throughput",
            f"The mean throughput of {len(timed):,} real downloads {_when(timed['started_at'])}, "
            "in fifths by "
            "their RTT. A busy relay both lengthens the RTT and lowers the throughput.",
            [
                Panel(
                    "Circuit RTT (s)",
                    _THROUGHPUT,
                    [Series("real downloads", "measured", middles_s, means)],
                )
            ],
        )
    else:
        yield _long_rtts_cost(missing_data="timed downloads on the real network, with their RTTs")


def _largest(downloads: pl.DataFrame) -> pl.DataFrame:
    """The most that have one client, server and size."""
    return max(downloads.partition_by(_SET), key=len, default=downloads)


def _in_parts(downloads: pl.DataFrame, column: str, count: int) -> list[pl.DataFrame]:
    ranked = downloads.sort(column, maintain_order=True)
    return [ranked[places] for places in np.array_split(np.arange(len(ranked)), count)]


def _when(moments: pl.Series) -> str:
    first, last = (f"{day:%Y-%m-%d}" for day in moments.sort()[[0, -1]])
    return f"of {first}" if first == last else f"from {first} to {last}"
