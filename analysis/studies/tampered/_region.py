"""The region of alpha and beta that the paper covers, as figures and as single values."""

from collections import Counter
from itertools import groupby

import numpy as np

from flowfit.analysis.studies.framework.cases import furthest_from_1
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Series
from flowfit.analysis.studies.framework.study import Run
from flowfit.analysis.studies.tampered._setup import ALPHA, RATIO, Dumbbell, Results, grid

EVERY_ALPHA, EVERY_BETA = range(1, 21), [0.5, 0.6, 0.7, 0.8, 0.9, 1]
NO_MODEL = "With beta 1 the model has no steady state unless the flow times out."


def region(run: Run, base: Dumbbell, alphas: list[int], betas: list[float]) -> list[Dumbbell]:
    """`alphas` and `betas` are those of the quick scale."""
    return grid(base, run.size(alphas, list(EVERY_ALPHA)), run.size(betas, EVERY_BETA))


def paying_share(ratios: dict[Dumbbell, Estimate], alphas: range = EVERY_ALPHA) -> Estimate:
    """The share of the region in which the throughput ratio is above 1.

    A whole alpha that was not run counts as the nearest that was. The interval goes from the cases
    that surely pay to those that may.
    """
    tried = sorted({case.alpha for case in ratios})
    nearest = Counter(min(tried, key=lambda each: abs(each - alpha)) for alpha in alphas)
    pays = np.array(list(ratios.values())) > 1
    return Estimate(*map(float, np.average(pays, 0, [nearest[case.alpha] for case in ratios])))


def ratios_of(results: Results) -> dict[Dumbbell, Estimate]:
    return {case: rates.ratio for case, rates in results.items()}


def worst_over_printed(results: Results) -> Estimate:
    """The simulated throughput ratio over that of the paper's equations."""
    return furthest_from_1(
        Estimate(*np.array(rates.ratio) / case.model(rto_s=0).ratio)
        for case, rates in results.items()
        if case.has_steady_state
    )


def ratio_panel(results: Results, title: str | None, rto_s: float) -> Panel:
    series = []
    for beta, group in groupby(results, key=lambda case: case.beta):
        row = list(group)
        label, alphas = f"beta {beta:g}", [case.alpha for case in row]
        models = [case.model(rto_s).ratio if case.has_steady_state else None for case in row]
        series += [
            Series(label, "simulated", alphas, [results[case].ratio for case in row]),
            Series(label, "model", alphas, models),
        ]
    return Panel(ALPHA, RATIO, series, title, x_is_log=True, y_is_log=True)


def ratio_panels(results: Results) -> list[Panel]:
    return [
        ratio_panel(results, "The model as printed", rto_s=0),
        ratio_panel(results, "The model with 1 s for each timeout", rto_s=1),
    ]
