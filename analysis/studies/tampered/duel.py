"""Sections 2.3, 3.1 and 3.2.1: one tampered flow against one Reno flow."""

from typing import Any

import numpy as np
import polars as pl

from flowfit.analysis.studies._simulated import Floats, Keys, fates, sweep
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.cases import (
    furthest_from_1,
    highest,
    lowest,
    under_settings,
)
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.tampered import _region
from flowfit.analysis.studies.tampered._setup import (
    ALPHA,
    AS_ANALYSED,
    DURATION_S,
    RTT_S,
    SETTINGS,
    Dumbbell,
    Results,
    Trials,
    grid,
    ratio,
)

ALPHAS, BETAS = [1, 2, 3, 4, 5, 10, 20], [0.5, 0.7, 0.9, 1]
#: The alphas at which the paper expects no timeouts.
MILD = (1, 2)
#: The first slow start, which the analysis leaves out, is over by then.
WARMUP_S = 10
#: The RTT with a full buffer. Drops that are further apart belong to different overflows.
FULL_RTT_S = 3 * RTT_S


def one_rival(run: Run) -> Findings:
    trials = Trials(_region.region(run, Dumbbell(), ALPHAS, BETAS), run.seeds(6, 20))
    yield Claim(
        location="Section 3.1",
        claim="Against one Reno flow, a sender that adds 3 or more segments to its window each "
        "round trip (alpha) almost never gets more throughput than Reno.",
        quantity="The share of the region with alpha 3 to 20 and beta 0.5 to 1 in which it does",
        tolerance=rule.SMALL_SHARE,
        **trials.judged(lambda found: _region.paying_share(_region.ratios_of(found), range(3, 21))),
    )
    mild = grid(Dumbbell(), MILD, [0.9])
    yield Claim(
        location="Section 3.1",
        claim="A sender gets more throughput than Reno if it keeps 0.9 of its window at a loss "
        "(beta) and adds fewer than 3 segments a round trip (alpha).",
        quantity="Its throughput over one Reno flow's, the lower for alpha 1 and 2",
        model=min(case.model().ratio for case in mild),
        tolerance=rule.MORE,
        **trials.judged(lambda found: lowest(found[case].ratio for case in mild)),
    )
    greedy = [case for case in trials.as_analysed if case.alpha > 3]
    yield Claim(
        location="Section 3.2.1",
        claim="Adding more than 3 segments a round trip (alpha) cancels whatever a sender gains by "
        "keeping more of its window at a loss (beta).",
        quantity="Its throughput over one Reno flow's, at its highest for alpha 4 to 20 and beta "
        "0.5 to 1",
        model=max(case.model().ratio for case in greedy),
        tolerance=rule.NO_MORE,
        **trials.judged(lambda found: highest(found[case].ratio for case in greedy)),
    )
    yield Claim(
        location="Section 3.1",
        claim="The paper's analysis gives a tampered flow's throughput, relative to one Reno "
        "flow's, precisely.",
        quantity="The simulated ratio over that of the printed equations, where they differ most "
        "for alpha 1 to 20 and beta 0.5 to 1",
        tolerance=rule.SAME,
        **trials.judged(_region.worst_over_printed),
    )
    yield Plot(
        "one-rival",
        "A tampered flow's throughput over that of one Reno flow at 10 Mbit/s, as in the paper's "
        "Figure 3. It adds alpha segments to its window each round trip, and keeps the share beta "
        "at a loss. The paper's model shows a collapse only once a timeout takes time. "
        + _region.NO_MODEL,
        _region.ratio_panels(trials.as_analysed),
    )
    yield from _own_throughput(trials)


def _own_throughput(trials: Trials) -> Findings:
    def change(*pairs: tuple[Dumbbell, Dumbbell]) -> dict[str, Any]:
        """The least factor by which the first case of a pair beats the second."""
        return {
            "model": min(a.model().tampered_bps / b.model().tampered_bps for a, b in pairs),
            **trials.judged(
                lambda found: lowest(ratio(found[a].tampered, found[b].tampered) for a, b in pairs)
            ),
        }

    yield Claim(
        location="Section 3.2.1",
        claim="A sender's throughput falls sharply once it adds more than 2 segments to its window "
        "each round trip (alpha).",
        quantity="Its throughput for alpha 3 over that for alpha 2, with beta 0.5, against one "
        "Reno flow",
        tolerance=rule.MUCH_LESS,
        **change((Dumbbell(3), Dumbbell(2))),
    )
    yield Claim(
        location="Section 3.2.1",
        claim="Adding still more than 3 segments each round trip (alpha) lowers a sender's "
        "throughput further.",
        quantity="Its throughput for alpha 20 over that for alpha 3, with beta 0.5, against one "
        "Reno flow",
        tolerance=rule.LESS,
        **change((Dumbbell(20), Dumbbell(3))),
    )
    yield Claim(
        location="Sections 3.2.1 and 4",
        claim="Keeping more of its window at a loss (beta) raises a sender's throughput, whenever "
        "it adds fewer than 3 segments a round trip (alpha).",
        quantity="Its throughput for beta 0.9 over that for 0.5, the lower for alpha 1 and 2",
        tolerance=rule.MORE,
        **change(*((Dumbbell(alpha, 0.9), Dumbbell(alpha, 0.5)) for alpha in MILD)),
    )
    yield Plot(
        "throughputs",
        "The throughputs of a tampered flow and its one Reno rival, as in the paper's Figure 5. "
        "The dashed lines are the paper's model with 1 s for each timeout.",
        [_throughputs(trials.as_analysed, beta) for beta in (0.5, 0.9)],
    )


def _throughputs(results: Results, beta: float) -> Panel:
    row = {case: rates for case, rates in results.items() if case.beta == beta}
    alphas, models = [case.alpha for case in row], [case.model() for case in row]
    series = [
        Series("tampered", "simulated", alphas, [estimates.mean(r.tampered) for r in row.values()]),
        Series("tampered", "model", alphas, [model.tampered_bps / 1e6 for model in models]),
        Series("Reno", "simulated", alphas, [estimates.mean(r.reno) for r in row.values()]),
        Series("Reno", "model", alphas, [model.reno_bps / 1e6 for model in models]),
    ]
    return Panel(ALPHA, "Throughput (Mbit/s)", series, f"beta {beta:g}", x_is_log=True)


def losses(run: Run) -> Findings:
    """The assumptions of section 2.3, for the beta of the paper's Figure 5(a)."""
    seeds, cases = run.seeds(5, 20), grid(Dumbbell(), [1, 2, 3, 5, 10, 20], [0.5])
    # With this beta, halving at timeouts changes nothing.
    settings = [name for name, changes in SETTINGS.items() if "timeout_beta" not in changes]
    shorter = {"duration_s": run.size(25, DURATION_S)}
    drops = {
        name: {case: _drops_per_overflow(case.scenario(name) | shorter, seeds) for case in cases}
        for name in settings
    }
    timeouts = {name: _timeout_shares(cases, name, seeds) for name in settings}
    yield Claim(
        location="Section 2.3",
        claim="A sender that adds alpha segments to its window each round trip loses alpha packets "
        "each time that the buffer overflows.",
        quantity="Its drops in an overflow over alpha, where they differ most for alpha 1 to 20, "
        "with beta 0.5",
        tolerance=rule.SAME,
        **under_settings(
            {
                name: furthest_from_1(estimates.mean(n / case.alpha) for case, n in row.items())
                for name, row in drops.items()
            }
        ),
    )
    yield Claim(
        location="Section 2.3",
        claim="A sender that adds fewer than 3 segments to its window each round trip (alpha) "
        "never times out.",
        quantity="The share of its window reductions that are timeouts, the higher for alpha 1 "
        "and 2, with beta 0.5",
        tolerance=rule.SMALL_SHARE,
        **under_settings(
            {
                name: highest(row[Dumbbell(alpha)] for alpha in MILD)
                for name, row in timeouts.items()
            }
        ),
    )
    alphas = [case.alpha for case in cases]
    lost = [
        Series(name, "simulated", alphas, map(estimates.mean, row.values()))
        for name, row in drops.items()
    ]
    shares = [Series(name, "simulated", alphas, row.values()) for name, row in timeouts.items()]
    lost.append(Series(AS_ANALYSED, "model", alphas, alphas))
    yield Plot(
        "losses",
        "What the paper's analysis rests on: a tampered flow that adds alpha segments each round "
        "trip loses alpha packets when the buffer overflows, and times out if that is 3 or more. "
        "Here it halves its window at a loss, and has one Reno rival.",
        [
            Panel(ALPHA, "Its drops in an overflow", lost, x_is_log=True, y_is_log=True),
            Panel(ALPHA, "Timeouts' share of its reductions", shares, x_is_log=True),
        ],
    )


def _timeout_shares(cases: list[Dumbbell], setting: str, seeds: range) -> dict[Dumbbell, Estimate]:
    scenarios = {case: case.scenario(setting) | {"warmup_s": WARMUP_S} for case in cases}
    share = pl.col("timeouts") / (pl.col("timeouts") + pl.col("fast_retransmits"))
    return {
        case: estimates.mean(outcome.of_flows(share.filter(pl.col("flow") == 0).first()))
        for case, outcome in sweep(scenarios, seeds).items()
    }


def _drops_per_overflow(keys: Keys, seeds: range) -> Floats:
    def of_run(seed: int) -> float:
        dropped = fates(keys, seed).filter(fate="dropped")
        drops = dropped.select("flow", s=pl.col("end_time_ns") / 1e9)
        return own_drops_per_overflow(drops.filter(pl.col("s") >= WARMUP_S))

    return np.array([of_run(seed) for seed in seeds])


def own_drops_per_overflow(drops: pl.DataFrame) -> float:
    """Flow 0's, from a row for each drop with its `flow` and its time `s`."""
    overflows = 1 + int((drops["s"].sort().diff() > FULL_RTT_S).sum())
    return drops.filter(flow=0).height / overflows
