"""Section 4: the round-based model against a packet simulator."""

from dataclasses import replace

from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.plots import Panel, Plot
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.transfer_time._setup import (
    ROUNDS,
    SHARE,
    TIME,
    TIMEOUTS,
    Transfer,
    cdf,
    cdf_panel,
)
from flowfit.models import transfer_time
from flowfit.models.transfer_time import Loss

CHANCES = (0.01, 0.03, 0.05)


def against_packets(run: Run) -> Findings:
    def ratio(transfer: Transfer, row: int, rtt_s: float = 0.1) -> estimates.Estimate:
        simulated = replace(transfer, rtt_s=rtt_s).trials(run, "simulated")
        return estimates.ratio(simulated[row], transfer.trials(run, "model")[row])

    for packets, row, words, tolerance in [
        (1024, TIME, "time is within 3% of", rule.stated(0.97, 1.03)),
        (64, TIME, "time is within 3% of", rule.stated(0.97, 1.03)),
        (1024, TIMEOUTS, "number of timeouts matches", rule.SAME),
    ]:
        *lighter, usual = (Transfer(Loss.bernoulli(p), packets) for p in CHANCES)
        others = {f"{each.loss.p:.0%} loss": ratio(each, row) for each in lighter}
        yield Claim(
            location="Section 4",
            claim=f"For {packets:,} packets, the model's {words} a packet simulator's.",
            quantity="The simulator's mean divided by the model's, under 5% Bernoulli loss",
            measured=ratio(usual, row),
            tolerance=tolerance,
            other_settings=others | {"an RTT of 500 ms": ratio(usual, row, 0.5)},
        )

    def bernoulli(packets: int) -> dict[str, Transfer]:
        return {f"p = {p}": Transfer(Loss.bernoulli(p), packets) for p in CHANCES}

    yield Plot(
        "bernoulli",
        "The paper's Figures 1 to 3: the model against the packet simulator, under Bernoulli loss.",
        [
            cdf_panel(run, "64 packets", bernoulli(64)),
            cdf_panel(run, "1,024 packets", bernoulli(1024)),
            cdf_panel(run, "1,024 packets", bernoulli(1024), TIMEOUTS),
        ],
    )
    yield Plot(
        "correlated",
        "The paper's Figures 4 and 5: the same for correlated losses. The model's Drop-Tail curves "
        "are computed by dynamic programming, with no sampling.",
        [_correlated(run, packets) for packets in (64, 1024)],
    )


def _correlated(run: Run, packets: int) -> Panel:
    series = []
    for p in (0.02, 0.05):
        correlated, drop_tail = (Transfer(Loss(p, q), packets) for q in (0.5, 1))
        names = f"p = {p}, q = 0.5", f"p = {p}, Drop-Tail"
        series += [
            cdf(names[0], "simulated", correlated.distribution(run, "simulated")),
            cdf(names[0], "model", correlated.distribution(run, "model")),
            cdf(names[1], "simulated", drop_tail.distribution(run, "simulated")),
            cdf(names[1], "model", transfer_time.drop_tail_distribution(packets, p)),
        ]
    return Panel(ROUNDS, SHARE, series, f"{packets:,} packets")
