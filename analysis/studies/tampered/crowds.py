"""Sections 3.1, 3.2.2 and 4: tampering among many flows, and with SACK."""

from dataclasses import replace

from flowfit.analysis.studies.framework import rule
from flowfit.analysis.studies.framework.cases import highest
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.tampered import _region
from flowfit.analysis.studies.tampered._setup import (
    RATIO,
    Dumbbell,
    Results,
    Trials,
    grid,
    ratio,
    simulated,
)

TEN_RIVALS = Dumbbell(reno_flows=10, rate_bps=5e7)
ALPHAS, BETAS = [1, 2, 3, 8, 20], [0.5, 0.7, 0.9, 1]


def ten_rivals(run: Run) -> Findings:
    trials = Trials(_region.region(run, TEN_RIVALS, ALPHAS, BETAS), run.seeds(5, 8))
    yield Claim(
        location="Section 3.1",
        claim="Against ten Reno flows, a sender that grows its window faster (alpha) or keeps more "
        "of it at a loss (beta) gains nothing for most choices of the two.",
        quantity="The share of the region with alpha 1 to 20 and beta 0.5 to 1 in which it gets "
        "more throughput than a Reno flow",
        tolerance=rule.MUCH_LESS,
        **trials.judged(lambda found: _region.paying_share(_region.ratios_of(found))),
    )
    yield Claim(
        location="Section 3.1",
        claim="Against ten Reno flows, the paper's analysis gives almost the same throughput ratio "
        "as a simulation.",
        quantity="The simulated ratio over that of the printed equations, where they differ most "
        "for alpha 1 to 20 and beta 0.5 to 1",
        tolerance=rule.SAME,
        **trials.judged(_region.worst_over_printed),
    )
    yield Plot(
        "ten-rivals",
        "A tampered flow's throughput over the mean of ten Reno flows at 50 Mbit/s, as in the "
        "paper's Figure 4. It adds alpha segments to its window each round trip, and keeps the "
        f"share beta at a loss. {_region.NO_MODEL}",
        _region.ratio_panels(trials.as_analysed),
    )


def many_tampered(run: Run) -> Findings:
    seeds = run.seeds(5, 20)
    rows = {
        total: [Dumbbell(2, 0.9, total - count, count, rate_bps) for count in counts]
        for total, rate_bps, counts in [
            (11, 1e7, run.size([1, 2, 4, 6, 8, 10], list(range(1, 11)))),
            (110, 5e7, run.size([1, 10, 30, 55, 80, 100], [1, *range(5, 101, 5)])),
        ]
    }
    ends = [(row[0], row[-1]) for row in rows.values()]
    trials = Trials([case for pair in ends for case in pair], seeds)

    def what_is_left(found: Results) -> Estimate:
        return highest(
            ratio(*(found[case].tampered / found[case].reno for case in (many, one)))
            for one, many in ends
        )

    yield Claim(
        location="Section 3.2.2",
        claim="The gain from a well-tuned tampered TCP (alpha 2, beta 0.9) shrinks sharply as more "
        "of the flows use it.",
        quantity="Its throughput over a Reno flow's with 10 tampered flows in every 11, relative "
        "to that with a single one; the higher for 11 and 110 flows",
        model=max(many.model().ratio / one.model().ratio for one, many in ends),
        tolerance=rule.MUCH_LESS,
        **trials.judged(what_is_left),
    )
    most = rows[110][-1]
    yield Claim(
        location="Section 3.2.2",
        claim="Among 110 flows, a well-tuned tampered TCP (alpha 2, beta 0.9) gets less throughput "
        "than Reno once enough of them use it.",
        quantity="A tampered flow's throughput over a Reno flow's, with 100 tampered flows",
        model=most.model().ratio,
        tolerance=rule.LESS,
        **trials.judged(lambda found: found[most].ratio),
    )
    results = trials.as_analysed | simulated((c for row in rows.values() for c in row[1:-1]), seeds)
    series = []
    for total, row in rows.items():
        label, shares = f"{total} flows", [100 * case.tampered_flows / total for case in row]
        series += [
            Series(label, "simulated", shares, [results[case].ratio for case in row]),
            Series(label, "model", shares, [case.model().ratio for case in row]),
        ]
    yield Plot(
        "many-tampered",
        "A tampered flow's throughput over a Reno flow's as more flows are tampered with, as in "
        "the paper's Figure 6. They add 2 segments to their windows each round trip, and keep 0.9 "
        "at a loss. The model gives such flows no timeouts, and so misses those that small windows "
        "bring.",
        [Panel("Tampered flows (%)", RATIO, series)],
    )


def with_sack(run: Run) -> Findings:
    seeds, plain = run.seeds(5, 10), replace(TEN_RIVALS, alpha=10)
    sack = replace(plain, sack=True)
    yield Claim(
        location="Section 4",
        claim="Selective acknowledgments (SACK) raise the throughput of a sender that has been "
        "tampered with to grow its window faster.",
        quantity="Its throughput with SACK over that without, if it adds 10 segments a round trip "
        "(alpha) and has ten Reno rivals",
        model=sack.model().tampered_bps / plain.model().tampered_bps,
        tolerance=rule.MORE,
        **Trials([sack, plain], seeds).judged(
            lambda found: ratio(found[sack].tampered, found[plain].tampered)
        ),
    )
    cases = grid(sack, run.size([1, 3, 8, 20], list(_region.EVERY_ALPHA)), [0.5, 0.9, 1])
    yield Plot(
        "sack",
        "The case that the paper leaves to later work: a tampered flow with selective "
        "acknowledgments (SACK) against ten Reno flows. It repairs a window's losses with one "
        f"reduction, so timeouts do not hold a high alpha back. {_region.NO_MODEL}",
        [_region.ratio_panel(simulated(cases, seeds), None, rto_s=1)],
    )
