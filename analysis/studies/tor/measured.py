"""The paper's measurements, repeated in a private network."""

from functools import partial

import numpy as np
import polars as pl

from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import Claim, at_least, at_most
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings
from flowfit.analysis.studies.tor.sources import Recording
from flowfit.models import tor_bound

MOST_BARS = 8
#: With fewer circuits of each length, their means are mere chance.
LEAST_DRAWS = 4
_THROUGHPUT = "Throughput (Mbit/s)"
_claim = partial(Claim, origin="measured")


def slowest_relay(recording: Recording) -> Findings:
    """Fig. 6."""
    downloads = recording.downloads
    shares = downloads["measured_bps"] / downloads["min_rate_limit_bps"]
    yield _claim(
        location="Equation 2",
        claim="A path is no faster than its slowest relay.",
        quantity=f"Largest throughput over that relay's rate, in {len(shares)} downloads",
        paper=1,
        model=None,
        measured=float(shares.to_numpy().max()),
        tolerance=at_most(1),
    )
    if len(errors := (downloads["predicted_bps"] / downloads["measured_bps"] - 1).drop_nulls()):
        yield _claim(
            location="Section IV-B",
            claim="The theory matches the measurements, here once it is calibrated on others.",
            quantity="Largest error of a circuit's predicted throughput",
            paper=0,
            model=None,
            measured=float(errors.abs().to_numpy().max()),
            tolerance=at_most(0.15),
        )
    chosen = (
        downloads.filter(selection="chosen")
        .group_by("rates_bps", "min_rate_limit_bps", "path_length", maintain_order=True)
        .agg("measured_bps", pl.col("predicted_bps").mean())
        .with_columns(place=pl.col("rates_bps").list.arg_min())
    )
    if chosen.is_empty():
        return
    slow = chosen.filter(pl.col("min_rate_limit_bps") == pl.col("min_rate_limit_bps").min())
    if slow["place"].n_unique() > 1:
        ranked = slow.sort(pl.col("measured_bps").list.mean())["measured_bps"]
        yield _claim(
            location="Fig. 6",
            claim="A slow relay anywhere on a path decides its throughput.",
            quantity="Throughput with it in its best place over that in its worst",
            paper=1,
            model=1,
            measured=estimates.ratio(ranked[-1], ranked[0]),
            tolerance=at_most(1.15),
        )
    short, long = slow.row(0, named=True), chosen.sort("path_length").row(-1, named=True)
    if all(long[name] > short[name] for name in ("path_length", "min_rate_limit_bps")):
        yield _claim(
            location="Fig. 6",
            claim="A longer path of fast relays beats a shorter one with a slow relay.",
            quantity="Ratio of their throughputs, which depends on the relays",
            paper=round(42.22 / 19.61, 2),
            model=long["min_rate_limit_bps"] / short["min_rate_limit_bps"],
            measured=estimates.ratio(long["measured_bps"], short["measured_bps"]),
            tolerance=at_least(1),
        )
    shown = chosen.head(MOST_BARS)
    names = [" → ".join(f"{rate / 1e6:.3g}" for rate in rates) for rates in shown["rates_bps"]]
    series = [
        Series("slowest relay", "model", names, shown["min_rate_limit_bps"] / 1e6, "bars"),
        Series("calibrated", "model", names, shown["predicted_bps"] / 1e6, "bars"),
        Series(
            "private network",
            "measured",
            names,
            map(estimates.mean, shown["measured_bps"] / 1e6),
            "bars",
        ),
    ]
    yield Plot(
        "slowest-relay",
        "The paper's Fig. 6 in a private network (lab recording): the slowest relay decides, "
        "wherever it is. tor passes only a part of a relay's rate, which the calibration measures.",
        [Panel("The relays' rates, from the guard to the exit (Mbit/s)", _THROUGHPUT, series)],
    )


def lengths(recording: Recording) -> Findings:
    """Fig. 7."""
    drawn = recording.downloads.filter(selection="uniform")
    by_length = (
        drawn.group_by("path_length").agg("measured_bps", "predicted_bps").sort("path_length")
    )
    if len(by_length) < 2 or len(drawn) < LEAST_DRAWS * len(by_length):
        return
    hops, measured = by_length["path_length"].to_list(), by_length["measured_bps"]
    lemma = np.array([tor_bound.mean_bound(recording.rates_bps, length) for length in hops])
    # Each draw gave a circuit of every length, so these are pairs unless one failed.
    is_paired = len(measured[0]) == len(measured[-1])
    yield _claim(
        location="Fig. 7",
        claim="Throughput falls as a randomly picked path gets longer.",
        quantity=f"Mean throughput with {hops[-1]} relays over that with {hops[0]}",
        paper=1,
        model=lemma[-1] / lemma[0],
        measured=estimates.ratio(measured[-1], measured[0], paired=is_paired),
        tolerance=at_most(1),
    )
    factor = float((drawn["measured_bps"] / drawn["min_rate_limit_bps"]).to_numpy().mean())
    series = [
        Series("Lemma 1", "model", hops, lemma / 1e6),
        Series(f"Lemma 1 times {factor:.2f}", "model", hops, factor * lemma / 1e6),
        Series("private network", "measured", hops, map(estimates.mean, measured / 1e6)),
    ]
    yield Plot(
        "length",
        f"The paper's Fig. 7 in a private network of {len(recording.rates_bps)} relays (lab "
        f"recording), from {len(drawn)} circuits that were picked uniformly. The intervals are "
        "mostly the luck of the draw.",
        [Panel("Relays in the path", _THROUGHPUT, series)],
    )
