"""Section 7: how the spread of the time changes with the size, under Drop-Tail loss."""

from functools import partial
from typing import Any

import numpy as np

from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import at_least, between, within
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
TAILS = ["-2", "-1", "+1", "+2"]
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


def percent_beyond(trials: Any, deviations: float) -> Any:
    """Above the mean by that many deviations, or below it for a negative number."""
    away = trials[TIME] - trials[TIME].mean(axis=-1, keepdims=True)
    return 100 * np.mean(away / deviations >= away.std(axis=-1, keepdims=True), axis=-1)


def variance(run: Run) -> Findings:
    yield from _claims(run)
    sizes, densities, deviations = [64, 256, 1024, 4096, 16384], [], []
    for p in CHANCES:
        label = f"p = {p}"
        for origin in ORIGINS:
            centres, shares = _density(drop_tail(1024, p).distribution(run, origin))
            densities.append(Series(label, origin, centres, shares, "line"))
        normal = drop_tail(1024, p).distribution(run, "model").normal()
        densities.append(Series("normal", "model", *_density(normal)))
        simulated, modelled = ([drop_tail(n, p).trials(run, o) for n in sizes] for o in ORIGINS)
        deviations += [
            Series(
                label, "simulated", sizes, [estimates.bootstrap(deviation, t) for t in simulated]
            ),
            Series(label, "model", sizes, map(deviation, modelled)),
        ]
    yield Plot(
        "variance",
        "The paper's Figures 19 and 20. Long transfers are nearly normal, and their deviation "
        "doubles when their size grows fourfold.",
        [
            Panel(ROUNDS, "Density (% a round)", densities, "1,024 packets"),
            Panel("Packets", "Deviation (rounds)", deviations, x_is_log=True, y_is_log=True),
        ],
    )
    yield Plot(
        "tails",
        "The paper's Table I: the transfers beyond one and two standard deviations of the mean. "
        "A normal distribution has 15.9% and 2.3% on each side.",
        [_tails(run, packets, p) for packets in TABLE_1 for p in CHANCES],
    )


def _claims(run: Run) -> Findings:
    for packets, paper, tolerance, claim in [
        (1024, 10.0, at_least(10), "For 1,024 packets, the deviation is over 10% of the mean."),
        (16384, 3, between(2.5, 3.5), "For 16,384 packets, the deviation is 3% of the mean."),
    ]:
        yield model_claim(
            run,
            lambda trials: 100 * deviation(trials) / trials[TIME].mean(-1),
            drop_tail(packets),
            location="Section 7",
            claim=claim,
            quantity="Percent, under Drop-Tail loss at p = 0.05",
            paper=paper,
            tolerance=tolerance,
        )
    yield model_claim(
        run,
        lambda long, short: deviation(long) / deviation(short),
        drop_tail(16384),
        drop_tail(1024),
        location="Section 7",
        claim="The deviation grows with the square root of the size.",
        quantity="That of 16,384 packets over that of 1,024",
        paper=4,
        tolerance=within(0.1),
    )
    for packets, p, deviations, paper, claim in [
        (1024, 0.05, 1, 14.9, "For 1,024 packets, the tails are close to a normal distribution's."),
        (64, 0.02, -1, 28.4, "For 64 packets and little loss, the tails are far from normal."),
    ]:
        side = "above" if deviations > 0 else "below"
        yield model_claim(
            run,
            partial(percent_beyond, deviations=deviations),
            drop_tail(packets, p),
            location="Table I",
            claim=claim,
            quantity=f"Percent at least one deviation {side} the mean, at p = {p}",
            figure="tails",
            paper=paper,
            tolerance=between(round(paper - 2, 1), round(paper + 2, 1)),
        )
    yield model_claim(
        run,
        lambda trials: 100 - percent_beyond(trials, -2) - percent_beyond(trials, 2),
        drop_tail(1024),
        location="Section 7",
        claim="About 5% of the transfers are within two deviations of the mean.",
        quantity="Percent; the paper must mean “outside”",
        figure="tails",
        paper=5,
        tolerance=between(3, 7),
    )


def _density(found: Distribution) -> tuple[Any, Any]:
    step = max(1, round(found.sd / 2))
    edges = round(found.mean) + step * np.arange(-7, 9)
    return edges[1:] - (step - 1) / 2, 100 * np.diff(found.cdf(edges)) / step


def _tails(run: Run, packets: int, p: float) -> Panel:
    simulated, modelled = (drop_tail(packets, p).trials(run, origin) for origin in ORIGINS)
    cuts = (-2, -1, 1, 2)
    measured = [estimates.bootstrap(partial(percent_beyond, deviations=n), simulated) for n in cuts]
    series = [
        Series(None, "paper", TAILS, TABLE_1[packets][CHANCES.index(p)], "bars"),
        Series(None, "model", TAILS, [percent_beyond(modelled, n) for n in cuts], "bars"),
        Series(None, "simulated", TAILS, measured, "bars"),
    ]
    return Panel(
        "Beyond these deviations", "Transfers (%)", series, f"{packets:,} packets, p = {p}"
    )
