"""Section 5: the three loss models, and the factor between them."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import Claim, at_least, at_most, between, within
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.transfer_time._setup import (
    LOST,
    ORIGINS,
    SENT,
    SHARE,
    TIME,
    TIMEOUTS,
    Transfer,
    cdf,
    cdf_panel,
    corrected_distance,
    mean_ratio,
    model_claim,
)
from flowfit.models.transfer_time import Loss

#: The chance q of each loss model, where None stands for p.
MODELS = {"Bernoulli": None, "q = 0.25": 0.25, "q = 0.5": 0.5, "q = 0.75": 0.75, "Drop-Tail": 1}


def family(p: float, packets: int = 1024) -> dict[str, Transfer]:
    return {name: Transfer(Loss(p, q or p), packets) for name, q in MODELS.items()}


def loss_models(run: Run) -> Findings:
    yield from _factor_claims(run)
    yield from _timeout_claims(run)
    yield from _equal_loss_claims(run)
    factors, chances = [], run.size([0.01, 0.02, 0.05, 0.08, 0.1], [n / 100 for n in range(1, 11)])
    for name in list(MODELS)[1:]:
        for origin in ORIGINS:
            pairs = (
                [family(p)[n].trials(run, origin) for n in (name, "Bernoulli")] for p in chances
            )
            values = [
                mean_ratio(*pair) if origin == "model" else estimates.bootstrap(mean_ratio, *pair)
                for pair in pairs
            ]
            factors.append(Series(name, origin, chances, values))
    yield Plot(
        "loss-models",
        "The paper's Figures 6 to 8. At the same p, longer runs of losses make a slower transfer.",
        [
            cdf_panel(run, "64 packets, p = 0.05", family(0.05, 64)),
            cdf_panel(run, "1,024 packets, p = 0.05", family(0.05)),
            Panel("p", "Correction factor", factors, "1,024 packets"),
        ],
    )
    yield Plot(
        "corrected",
        "The paper's Figures 9 to 11: each distribution divided by its correction factor.",
        [cdf_panel(run, f"p = {p}", family(p), is_corrected=True) for p in (0.02, 0.05, 0.08)],
    )
    timeouts = []
    for name in ("Bernoulli", "Drop-Tail"):
        for origin in ORIGINS:
            timeouts.append(
                cdf(name, origin, family(0.05)[name].distribution(run, origin, TIMEOUTS))
            )
        normal = family(0.05)[name].distribution(run, "model", TIMEOUTS).normal()
        timeouts.append(cdf("normal", "model", normal))
    equal = {
        "Bernoulli": family(0.07)["Bernoulli"],
        "q = 0.5": family(0.05)["q = 0.5"],
        "Drop-Tail": family(0.02)["Drop-Tail"],
    }
    yield Plot(
        "timeouts",
        "The paper's Figures 12 and 13. Timeouts are nearly normal in number. For the same share "
        "of lost packets, losses that come together cost less.",
        [
            Panel("Timeouts", SHARE, timeouts, "p = 0.05"),
            cdf_panel(run, "7% of packets lost", equal),
        ],
    )


def _factor_claims(run: Run) -> Findings:
    def pair(p: float, **changes: Any) -> list[Transfer]:
        return [replace(family(p)[name], **changes) for name in ("Drop-Tail", "Bernoulli")]

    for p, paper in ((0.01, 1.5), (0.1, 1.3)):
        yield model_claim(
            run,
            mean_ratio,
            *pair(p),
            location="Section 5",
            claim=f"At p = {p}, Drop-Tail takes about {paper - 1:.0%} longer than Bernoulli loss.",
            quantity="Correction factor",
            paper=paper,
            tolerance=within(0.075),
        )
    for changed, claim in [
        (pair(0.05, packets=64), "The factor is larger for a transfer of 64 packets."),
        (pair(0.05, delayed_acks=False), "The factor is larger without delayed ACKs."),
    ]:
        yield model_claim(
            run,
            lambda a, b, c, d: mean_ratio(a, b) / mean_ratio(c, d),
            *changed,
            *pair(0.05),
            location="Section 5",
            claim=claim,
            quantity="Drop-Tail's factor over the usual one, at p = 0.05",
            paper=1,
            tolerance=at_least(1),
        )
    yield Claim(
        location="Section 5",
        claim="One factor turns a loss model's whole distribution into another's.",
        quantity="Kolmogorov distance of corrected Drop-Tail from Bernoulli, at p = 0.05",
        figure="corrected",
        paper=0,
        model=corrected_distance(run, "model", *pair(0.05)),
        measured=corrected_distance(run, "simulated", *pair(0.05)),
        judged="model",
        tolerance=at_most(0.05),
    )


def _timeout_claims(run: Run) -> Findings:
    def correlation(trials: Any) -> Any:
        time, timeouts = (
            trials[row] - trials[row].mean(-1, keepdims=True) for row in (TIME, TIMEOUTS)
        )
        return (time * timeouts).mean(-1) / (time.std(-1) * timeouts.std(-1))

    stated = {"Bernoulli": [0.81, 0.94, 0.9], "Drop-Tail": [0.96, 0.94, 0.81]}
    for name, (n, p) in product(stated, enumerate([0.02, 0.05, 0.08])):
        yield model_claim(
            run,
            correlation,
            family(p)[name],
            location="Section 5",
            claim=f"Under {name} loss at p = {p}, the time follows the number of timeouts.",
            quantity=f"Their correlation; the paper misprints p as {10 * p:g}",
            figure="timeouts",
            paper=stated[name][n],
            tolerance=between(stated[name][n] - 0.06, min(1, stated[name][n] + 0.06)),
        )
    found = [family(0.05)["Drop-Tail"].distribution(run, origin, TIMEOUTS) for origin in ORIGINS]
    simulated, modelled = (each.distance(each.normal()) for each in found)
    yield Claim(
        location="Section 5",
        claim="The number of timeouts is nearly normal.",
        quantity="Kolmogorov distance from a normal distribution, under Drop-Tail loss at p = 0.05",
        figure="timeouts",
        paper=0,
        model=modelled,
        measured=simulated,
        judged="model",
        tolerance=at_most(0.05),
    )


def _equal_loss_claims(run: Run) -> Findings:
    for name, p, paper in [("Drop-Tail", 0.02, 7.02), ("q = 0.5", 0.05, 6.91)]:
        yield model_claim(
            run,
            lambda trials: 100 * np.sum(trials[LOST], -1) / np.sum(trials[SENT], -1),
            family(p)[name],
            location="Section 5",
            claim=f"With p = {p} and {name}, {paper}% of the packets are lost.",
            quantity="Percent lost",
            figure="timeouts",
            paper=paper,
            tolerance=within(0.03),
        )
    yield model_claim(
        run,
        mean_ratio,
        family(0.02)["Drop-Tail"],
        family(0.07)["Bernoulli"],
        location="Section 5",
        claim="For the same share of lost packets, Drop-Tail is much faster than Bernoulli loss.",
        quantity="The ratio of their mean times, with 7% lost",
        figure="timeouts",
        paper=1,
        tolerance=at_most(0.8),
    )
