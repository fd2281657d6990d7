"""The paper's measurements, repeated in a private network.

Its only limit is each relay's set rate, which is the paper's model. So it tests no claim.
"""

from typing import Any

import numpy as np
import polars as pl

from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings
from flowfit.analysis.studies.tor.sources import Recording
from flowfit.models import tor_bound, tor_load
from flowfit.models.tor_selection import Floats

MOST_BARS = 8
#: Of its rate, a relay passes this share as data to a circuit that has it alone.
PASSED_SHARE = 0.75
#: Competing circuits begin together, and their rounds lie further apart than this.
_ROUND_GAP_S = 2
#: With fewer circuits of each length, their means are mere chance.
LEAST_DRAWS = 4
_THROUGHPUT = "Throughput (Mbit/s)"
#: The claims that real downloads can test.
NO_FASTER = "A path is no faster than its slowest relay."
FOLLOWS = "A path's throughput follows from its slowest relay."
FALLS = "Throughput falls as a path gets longer."
_REAL_DOWNLOADS = "timed downloads on the real network, with their paths and server descriptors"
_CHOSEN_PATHS = "repeated downloads over chosen paths of the real network"


def _claim(quantity: str, missing_data: str, **rest: Any) -> Claim:
    return Claim(
        quantity=f"{quantity}, in a private network",
        origin="measured",
        missing_data=missing_data,
        **rest,
    )


def slowest_relay(recording: Recording) -> Findings:
    """Fig. 6."""
    downloads = recording.downloads
    shares = downloads["measured_bps"] / downloads["min_rate_limit_bps"]
    yield _claim(
        location="Equation 2",
        claim=NO_FASTER,
        quantity=f"Largest throughput of {len(shares)} downloads, divided by that relay's rate",
        missing_data=_REAL_DOWNLOADS,
        measured=float(shares.to_numpy().max()),
        tolerance=rule.NO_MORE,
    )
    if len(errors := (downloads["predicted_bps"] / downloads["measured_bps"] - 1).drop_nulls()):
        yield _claim(
            location="Equation 2",
            claim=FOLLOWS,
            quantity="Median relative error of a prediction that is calibrated on other paths",
            missing_data=_REAL_DOWNLOADS,
            measured=estimates.median(errors.abs()),
            tolerance=rule.SMALL_ERROR,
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
            quantity="Throughput with that relay in its best place, divided by that in its worst",
            missing_data=_CHOSEN_PATHS,
            model=1,
            measured=estimates.ratio(ranked[-1], ranked[0]),
            tolerance=rule.SAME,
        )
    short, long = slow.row(0, named=True), chosen.sort("path_length").row(-1, named=True)
    if all(long[name] > short[name] for name in ("path_length", "min_rate_limit_bps")):
        yield _claim(
            location="Fig. 6",
            claim="A longer path of fast relays can beat a shorter one with a slow relay.",
            quantity="The longer path's throughput divided by the shorter one's",
            missing_data=_CHOSEN_PATHS,
            model=long["min_rate_limit_bps"] / short["min_rate_limit_bps"],
            measured=estimates.ratio(long["measured_bps"], short["measured_bps"]),
            tolerance=rule.MORE,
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
        claim=FALLS,
        quantity=f"Mean throughput with {hops[-1]} relays, divided by that with {hops[0]}",
        missing_data="timed downloads on the real network, by one client over paths of several "
        "lengths",
        model=lemma[-1] / lemma[0],
        measured=estimates.ratio(measured[-1], measured[0], paired=is_paired),
        tolerance=rule.LESS,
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


def sharing(recording: Recording) -> Findings:
    """The paper's third reason for poor throughput, which it neither models nor measures."""
    downloads = recording.downloads.sort("started_at").drop_nulls("rates_bps")
    is_first = pl.col("started_at").diff().dt.total_seconds().fill_null(0) >= _ROUND_GAP_S
    rounds = downloads.with_columns(round=is_first.cum_sum()).partition_by("round")
    if len(rounds) < LEAST_DRAWS:
        return
    fair_bps = list(map(_fair_rates_bps, rounds))
    measured, alone = (
        [each[name].to_numpy() for each in rounds]
        for name in ("measured_bps", "min_rate_limit_bps")
    )
    totals = [[each.sum() for each in rates] for rates in (measured, fair_bps, alone)]
    yield _claim(
        location="Section IV-B",
        claim="Sharing its relays with other circuits lowers a path's throughput.",
        quantity=f"Throughput among {len(rounds[0])} circuits, divided by that of a path alone",
        missing_data="timed downloads on the real network, with their relays' load at the time",
        model=sum(totals[1]) / sum(totals[2]),
        measured=estimates.ratio(totals[0], PASSED_SHARE * np.array(totals[2]), paired=True),
        tolerance=rule.LESS,
    )
    measured_bps = np.concatenate(measured)

    def panel(title: str, modelled: list[Floats]) -> Panel:
        x = PASSED_SHARE * np.concatenate(modelled) / 1e6
        ends = [x.min(), x.max()]
        points = Series("private network", "measured", x, measured_bps / 1e6, "points")
        series = [points, Series("as predicted", "model", ends, ends)]
        return Panel("Predicted (Mbit/s)", _THROUGHPUT, series, title, x_is_log=True, y_is_log=True)

    yield Plot(
        "sharing",
        f"Beyond the paper: {len(downloads):,} circuits in a private network (lab recording), "
        f"{len(rounds[0])} at a time. Both models take a relay to pass {PASSED_SHARE:.0%} of its "
        "rate.",
        [panel("By the slowest relay", alone), panel("By max-min fair shares", fair_bps)],
    )


def _fair_rates_bps(competing: pl.DataFrame) -> Floats:
    paths, rates_bps = (np.array(competing[name].to_list()) for name in ("path", "rates_bps"))
    _, firsts, places = np.unique(paths, return_index=True, return_inverse=True)
    return tor_load.fair_rates(rates_bps.ravel()[firsts], places.reshape(paths.shape))
