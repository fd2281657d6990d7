"""Section 7: how the spread of the time changes with the size, under Drop-Tail loss."""

from functools import partial
from typing import Any

import numpy as np

from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.transfer_time._setup import (
    ORIGINS,
    ROUNDS,
    TIME,
    Transfer,
    model_claim,
)
from flowfit.models.transfer_time import Distribution, Loss

CHANCES = [0.02, 0.05, 0.08]
#: The tails begin this many standard deviations from the mean.
CUTS = [-2, -1, 1, 2]
#: The standard deviation in percent of the mean, by size. The first is a lower limit.
STATED_SPREADS = {1024: 10, 16384: 3}
#: Table I: the percent of the trials in each tail, by size and p.
TABLE_1 = {
    64: [[0, 28.4, 16.5, 3.7], [0, 14.5, 12.9, 2.8], [0, 8.0, 10.0, 3.0]],
    1024: [[2.1, 15.6, 15.8, 2.7], [1.6, 14.9, 14.9, 3.0], [0.6, 13.6, 13.2, 3.2]],
    16384: [[2.2, 15.8, 15.8, 2.3], [2.0, 15.7, 15.2, 2.6], [1.5, 16.1, 15.8, 2.8]],
}


def drop_tail(packets: int, p: float = 0.05) -> Transfer:
    return Transfer(Loss.drop_tail(p), packets)


def deviation(trials: Any) -> Any:
    return trials[TIME].std(axis=-1, ddof=1)


def spread_percent(trials: Any) -> Any:
    return 100 * deviation(trials) / trials[TIME].mean(axis=-1)


def percent_beyond(trials: Any, deviations: float) -> Any:
    """Above the mean by that many deviations, or below it for a negative number."""
    away = trials[TIME] - trials[TIME].mean(axis=-1, keepdims=True)
    return 100 * np.mean(away / deviations >= away.std(axis=-1, keepdims=True), axis=-1)


def variance(run: Run) -> Findings:
    yield from _claims(run)
    sizes, densities = [64, 256, 1024, 4096, 16384], []
    deviations: list[Series] = []
    spreads: list[Series] = []
    for p in CHANCES:
        label = f"p = {p}"
        for origin in ORIGINS:
            centres, shares = _density(drop_tail(1024, p).distribution(run, origin))
            densities.append(Series(label, origin, centres, shares, "line"))
        normal = drop_tail(1024, p).distribution(run, "model").normal()
        densities.append(Series("normal", "model", *_density(normal)))
        for origin in ORIGINS:
            trials = [drop_tail(n, p).trials(run, origin) for n in sizes]
            for series, statistic in ((deviations, deviation), (spreads, spread_percent)):
                values = [estimates.bootstrap(statistic, each) for each in trials]
                series.append(Series(label, origin, sizes, values))
    spreads.append(Series("p = 0.05", "paper", STATED_SPREADS, STATED_SPREADS.values()))
    yield Plot(
        "variance",
        "The paper's Figures 19 and 20. The times of long transfers are nearly normal, and their "
        "standard deviation doubles when the size grows fourfold. The paper's point at 1,024 "
        "packets is a lower limit.",
        [
            Panel(ROUNDS, "Density (% a round)", densities, "1,024 packets"),
            Panel("Packets", "Deviation (rounds)", deviations, x_is_log=True, y_is_log=True),
            Panel("Packets", "Deviation (% of the mean)", spreads, x_is_log=True, y_is_log=True),
        ],
    )
    yield Plot(
        "tails",
        "The paper's Table I: the transfers beyond one and two standard deviations of the mean. "
        "A normal distribution has 15.9% and 2.3% on each side.",
        [_tails(run, packets, p) for packets in TABLE_1 for p in CHANCES],
    )


def _claims(run: Run) -> Findings:
    for packets, words, tolerance in [
        (1024, "over ", rule.stated(low=STATED_SPREADS[1024])),
        (16384, "", rule.share(STATED_SPREADS[16384], whole=100)),
    ]:
        yield model_claim(
            run,
            spread_percent,
            drop_tail(packets),
            location="Section 7",
            claim=f"For {packets:,} packets, the time's standard deviation is "
            f"{words}{STATED_SPREADS[packets]}% of its mean.",
            quantity="Percent, under Drop-Tail loss at p = 0.05",
            tolerance=tolerance,
        )
    yield model_claim(
        run,
        lambda long, short: deviation(long) / deviation(short) / 4,
        drop_tail(16384),
        drop_tail(1024),
        location="Section 7",
        claim="The time's standard deviation grows with the square root of the transfer's size.",
        quantity="That of 16,384 packets divided by four times that of 1,024",
        tolerance=rule.SAME,
    )
    for packets, p, deviations in [(1024, 0.05, 1), (64, 0.02, -1)]:
        paper = TABLE_1[packets][CHANCES.index(p)][CUTS.index(deviations)]
        yield model_claim(
            run,
            partial(percent_beyond, deviations=deviations),
            drop_tail(packets, p),
            location="Table I",
            claim=f"For {packets:,} packets at p = {p}, {paper}% of the transfers take at least "
            "one "
            f"standard deviation {'more' if deviations > 0 else 'less'} than the mean time.",
            quantity="Percent, under Drop-Tail loss; a normal distribution has 15.9",
            figure="tails",
            tolerance=rule.share(paper, whole=100),
        )
    yield model_claim(
        run,
        lambda trials: percent_beyond(trials, -2) + percent_beyond(trials, 2),
        drop_tail(16384),
        location="Section 7",
        claim="About 5% of long transfers are over two standard deviations from the mean time.",
        quantity="Percent, for 16,384 packets at p = 0.05; the paper misprints “outside” as "
        "“within”",
        figure="tails",
        tolerance=rule.share(5, whole=100),
    )


def _density(found: Distribution) -> tuple[Any, Any]:
    step = max(1, round(found.sd / 2))
    edges = round(found.mean) + step * np.arange(-7, 9)
    return edges[1:] - (step - 1) / 2, 100 * np.diff(found.cdf(edges)) / step


def _tails(run: Run, packets: int, p: float) -> Panel:
    names = [f"{cut:+}" for cut in CUTS]
    series = [Series(None, "paper", names, TABLE_1[packets][CHANCES.index(p)], "bars")]
    for origin in reversed(ORIGINS):
        trials = drop_tail(packets, p).trials(run, origin)
        shares = [estimates.bootstrap(partial(percent_beyond, deviations=n), trials) for n in CUTS]
        series.append(Series(None, origin, names, shares, "bars"))
    return Panel(
        "Beyond these deviations", "Transfers (%)", series, f"{packets:,} packets, p = {p}"
    )
