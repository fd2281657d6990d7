"""Section 5: the three loss models, and the factor between them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from flowfit.analysis.studies.framework import estimates, rule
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
    added_percent,
    cdf,
    cdf_panel,
    mean_ratio,
    model_claim,
    shape_claim,
)
from flowfit.models.transfer_time import Loss

#: The chance q of each loss model, where None stands for p.
MODELS = {"Bernoulli": None, "q = 0.25": 0.25, "q = 0.5": 0.5, "q = 0.75": 0.75, "Drop-Tail": 1}
#: The least and the most that the paper finds Drop-Tail loss to add to Bernoulli's time.
STATED_PERCENTS = (30, 50)
#: Of the time with the number of timeouts, by p.
STATED_CORRELATIONS = {
    "Bernoulli": {0.02: "0.81", 0.05: "0.94", 0.08: "0.90"},
    "Drop-Tail": {0.02: "0.96", 0.05: "0.94", 0.08: "0.81"},
}


def family(p: float, packets: int = 1024) -> dict[str, Transfer]:
    return {name: Transfer(Loss(p, q or p), packets) for name, q in MODELS.items()}


def loss_models(run: Run) -> Findings:
    yield from _factor_claims(run)
    yield from _timeout_claims(run)
    yield from _equal_loss_claims(run)
    factors, chances = [], _chances(run)
    for name in list(MODELS)[1:]:
        for origin in ORIGINS:
            pairs = (
                [family(p)[n].trials(run, origin) for n in (name, "Bernoulli")] for p in chances
            )
            values = [estimates.bootstrap(mean_ratio, *pair) for pair in pairs]
            factors.append(Series(name, origin, chances, values))
    limits = np.repeat(1 + np.array(STATED_PERCENTS) / 100, 2)
    factors.append(Series("Drop-Tail", "paper", [chances[0], chances[-1]] * 2, limits, "line"))
    yield Plot(
        "loss-models",
        "The paper's Figures 6 to 8. At the same p, longer runs of losses make a slower transfer. "
        "The dotted lines are the range that the paper states for Drop-Tail's factor.",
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
        "The paper's Figures 12 and 13. The number of timeouts is nearly normal. For the same "
        "share of lost packets, losses that come together cost less. The last panel has the "
        "correlations that the paper's text gives.",
        [
            Panel("Timeouts", SHARE, timeouts, "p = 0.05"),
            cdf_panel(run, "7% of packets lost", equal),
            _correlations(run),
        ],
    )


def _chances(run: Run) -> list[float]:
    return run.size([0.01, 0.02, 0.05, 0.08, 0.1], [n / 100 for n in range(1, 11)])


def _factor_claims(run: Run) -> Findings:
    def pair(p: float, **changes: Any) -> list[Transfer]:
        return [replace(family(p)[name], **changes) for name in ("Drop-Tail", "Bernoulli")]

    def extreme(pick: Callable[..., Any], *trials: Any) -> Any:
        return pick(list(map(added_percent, trials[::2], trials[1::2])), axis=0)

    for pick, word, paper in zip((np.min, np.max), ("least", "most"), STATED_PERCENTS, strict=True):
        yield model_claim(
            run,
            partial(extreme, pick),
            *(each for p in _chances(run) for each in pair(p)),
            location="Section 5",
            claim=f"For p from 1% to 10%, the {word} that Drop-Tail loss adds to the time under "
            f"Bernoulli loss is roughly {paper}%.",
            quantity="Percent added to the mean time",
            tolerance=rule.measured(paper),
        )
    for changed, claim, tolerance in [
        (pair(0.05, packets=64), "larger for a transfer of 64 packets", rule.MORE),
        (
            pair(0.05, delayed_acks=False),
            "substantially larger without delayed ACKs",
            rule.MUCH_MORE,
        ),
    ]:
        yield model_claim(
            run,
            lambda a, b, c, d: added_percent(a, b) / added_percent(c, d),
            *changed,
            *pair(0.05),
            location="Section 5",
            claim=f"The correction from Bernoulli to Drop-Tail loss is {claim}.",
            quantity="The share of time that Drop-Tail loss adds then, divided by the share that "
            "it usually adds, at p = 0.05",
            tolerance=tolerance,
        )
    drop_tail, bernoulli = pair(0.05)
    yield shape_claim(
        run,
        drop_tail,
        bernoulli,
        location="Section 5",
        claim="One correction factor turns a loss model's whole distribution into another's.",
        quantity="Kolmogorov distance between the corrected times under Drop-Tail loss and the "
        "times under Bernoulli loss, at p = 0.05",
        figure="corrected",
    )


def _correlation(trials: Any) -> Any:
    time, timeouts = (trials[row] - trials[row].mean(-1, keepdims=True) for row in (TIME, TIMEOUTS))
    return (time * timeouts).mean(-1) / (time.std(-1) * timeouts.std(-1))


def _correlations(run: Run) -> Panel:
    series = []
    for name, stated in STATED_CORRELATIONS.items():
        for origin in ORIGINS:
            trials = (family(p)[name].trials(run, origin) for p in stated)
            values = [estimates.bootstrap(_correlation, each) for each in trials]
            series.append(Series(name, origin, stated, values))
        series.append(Series(name, "paper", stated, map(float, stated.values())))
    return Panel("p", "Correlation", series, "Time and timeouts")


def _timeout_claims(run: Run) -> Findings:
    for name, stated in STATED_CORRELATIONS.items():
        for p, paper in stated.items():
            yield model_claim(
                run,
                _correlation,
                family(p)[name],
                location="Section 5",
                claim=f"Under {name} loss at p = {p}, the time and the number of timeouts have a "
                f"correlation of {paper}.",
                quantity=f"Correlation; the paper misprints p as {10 * p:g}",
                figure="timeouts",
                tolerance=rule.share(paper),
            )
    yield shape_claim(
        run,
        family(0.05)["Drop-Tail"],
        None,
        location="Section 5",
        claim="The number of timeouts has a nearly normal distribution.",
        quantity="Kolmogorov distance from a normal distribution, under Drop-Tail loss at p = 0.05",
        figure="timeouts",
    )


def _equal_loss_claims(run: Run) -> Findings:
    for name, words, p, paper in [
        ("Drop-Tail", "Drop-Tail loss", 0.02, 7.02),
        ("q = 0.5", "q = 0.5", 0.05, 6.91),
    ]:
        yield model_claim(
            run,
            lambda trials: 100 * np.sum(trials[LOST], -1) / np.sum(trials[SENT], -1),
            family(p)[name],
            location="Section 5",
            claim=f"With p = {p} and {words}, {paper}% of the packets are lost.",
            quantity="Percent lost",
            figure="timeouts",
            tolerance=rule.share(paper, whole=100),
        )
    yield model_claim(
        run,
        mean_ratio,
        family(0.02)["Drop-Tail"],
        family(0.07)["Bernoulli"],
        location="Section 5",
        claim="For the same share of lost packets, a transfer is much faster under Drop-Tail loss "
        "than under Bernoulli loss.",
        quantity="The ratio of their mean times, with 7% lost",
        figure="timeouts",
        tolerance=rule.MUCH_LESS,
    )
