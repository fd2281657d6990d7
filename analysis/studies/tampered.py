"""The study of tampered TCP."""

from dataclasses import dataclass, replace

import polars as pl

from flowfit.analysis.studies._simulated import (
    HEADER_BYTES,
    MODERN,
    Floats,
    Keys,
    classic_flow,
    link,
    sweep,
)
from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import Claim, Tolerance, at_least, at_most, within
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run, Study
from flowfit.models import tampered

PACKET_BYTES, RTT_S = 1500, 0.04
BETAS = [0.5, 0.7, 0.9]
#: The choices that the paper does not state, as changes to every flow.
SETTINGS: dict[str, Keys] = {
    "the paper's": {},
    "one fast retransmit a window": {"bugfix": True},
    "modern timers": MODERN,
    "beta at timeouts too": {},
}
RATIO, ALPHA = "Throughput ratio", "alpha (segments a round trip)"


@dataclass(frozen=True)
class Dumbbell:
    """Section 3's network. The tampered flows come first."""

    alpha: float = 1
    beta: float = 0.5
    reno_flows: int = 1
    tampered_flows: int = 1
    rate_bps: float = 1e7
    sack: bool = False
    setting: str = "the paper's"

    def scenario(self) -> Keys:
        hosts = {"access_rate_bps": 1e8, "access_delay_s": 0.005, "start_spread_s": 1}
        # The paper's Reno cuts its window again for a second loss in it.
        reno = classic_flow(PACKET_BYTES, **hosts, bugfix=False) | SETTINGS[self.setting]
        greedy = {"tcp": "aimd", "alpha": self.alpha, "beta": self.beta, "sack": self.sack}
        if self.setting == "beta at timeouts too":
            greedy["timeout_beta"] = self.beta
        buffer = round(2 * self.rate_bps * RTT_S / 8 / PACKET_BYTES)
        path = [link(self.rate_bps, 0.01, buffer), link(1e8, 0.005)]
        return {
            "duration_s": 60,
            "forward": path,
            "reverse": path[::-1],
            "flows": [
                reno | greedy | {"count": self.tampered_flows},
                reno | {"count": self.reno_flows},
            ],
        }

    def model(self, rto_s: float = 1) -> tampered.Shares:
        path = {key: value for key, value in vars(self).items() if key != "setting"}
        shares: tampered.Shares = tampered.shares(**path, rtt_s=RTT_S, rto_s=rto_s)
        return shares


@dataclass(frozen=True)
class Rates:
    """A flow's mean Mbit/s of whole packets, for each seed."""

    tampered: Floats
    reno: Floats
    tampered_timeouts: Floats

    @property
    def ratio(self) -> Estimate:
        return estimates.ratio(self.tampered, self.reno, paired=True)


def simulated(cases: list[Dumbbell], seeds: range) -> dict[Dumbbell, Rates]:
    mbps = pl.col("goodput_bps").fill_null(0) / 1e6 * PACKET_BYTES / (PACKET_BYTES - HEADER_BYTES)
    rates = {}
    for case, outcome in sweep({case: case.scenario() for case in cases}, seeds).items():
        own = pl.col("flow") < case.tampered_flows
        totals = (mbps.filter(own), mbps.filter(~own), pl.col("timeouts").filter(own))
        rates[case] = Rates(*(outcome.of_flows(total.mean()) for total in totals))
    return rates


def ratio_claim(
    case: Dumbbell, seeds: range, location: str, claim: str, tolerance: Tolerance
) -> Claim:
    """The paper's value is the ratio of 1 that tells success from failure."""
    cases = [replace(case, setting=name) for name in SETTINGS]
    own, *others = (rates.ratio for rates in simulated(cases, seeds).values())
    return Claim(
        location=location,
        claim=claim,
        quantity=f"{RATIO}, for alpha {case.alpha:g} and beta {case.beta:g}, with "
        f"{case.tampered_flows} tampered of {case.tampered_flows + case.reno_flows} flows",
        paper=1,
        model=case.model().ratio,
        measured=own,
        tolerance=tolerance,
        other_settings=dict(zip(list(SETTINGS)[1:], others, strict=True)),
    )


def grid(run: Run, base: Dumbbell, betas: list[float]) -> dict[float, list[Dumbbell]]:
    alphas = run.size([1, 2, 3, 5, 10, 20], list(range(1, 21)))
    return {beta: [replace(base, alpha=alpha, beta=beta) for alpha in alphas] for beta in betas}


def ratio_panels(rows: dict[float, list[Dumbbell]], rates: dict[Dumbbell, Rates]) -> list[Panel]:
    def panel(title: str, rto_s: float) -> Panel:
        series = []
        for beta, row in rows.items():
            label, alphas = f"beta {beta:g}", [case.alpha for case in row]
            series += [
                Series(label, "simulated", alphas, [rates[case].ratio for case in row]),
                Series(label, "model", alphas, [case.model(rto_s).ratio for case in row]),
            ]
        return Panel(ALPHA, RATIO, series, title, x_is_log=True, y_is_log=True)

    return [panel("The model as printed", 0), panel("With a second's wait for each timeout", 1)]


def one_rival(run: Run) -> Findings:
    seeds, rows = run.seeds(6, 50), grid(run, Dumbbell(), BETAS)
    rates = simulated([case for row in rows.values() for case in row], seeds)
    for alpha, beta, location, claim, tolerance in [
        (
            3,
            0.5,
            "Section 3.2.1",
            "From alpha 3, the tampered flow does worse than Reno.",
            at_most(1),
        ),
        (1, 0.9, "Section 3.2.1", "A gentler decrease makes tampering pay.", at_least(1)),
        (
            2,
            0.9,
            "Section 3.1",
            "Tampering pays with alpha below 3 and beta near 0.9.",
            at_least(1),
        ),
        (5, 0.9, "Section 3.2.1", "An alpha above 3 cancels what beta gains.", at_most(1)),
    ]:
        yield ratio_claim(Dumbbell(alpha, beta), seeds, location, claim, tolerance)
    greedy, mild = Dumbbell(alpha=5), Dumbbell(alpha=2)
    yield Claim(
        location="Section 3.1",
        claim="The analysis gives the ratio precisely.",
        quantity=f"{RATIO}, for alpha 5 and beta 0.5; the paper's is from its printed equations",
        paper=round(greedy.model(rto_s=0).ratio, 2),
        model=greedy.model().ratio,
        measured=rates[greedy].ratio,
        tolerance=within(0.25),
    )
    yield Claim(
        location="Section 2.3",
        claim="With alpha below 3, the tampered flow has no timeouts.",
        quantity="Timeouts in a minute for alpha 2, of which the first slow start may cause two",
        paper=0,
        model=60 * mild.model().timeouts_per_s,
        measured=estimates.mean(rates[mild].tampered_timeouts),
        tolerance=at_most(2),
    )
    (settled,) = sweep({mild: mild.scenario() | {"warmup_s": 10}}, seeds).values()
    drops = settled.of_flows(pl.col("dropped_packets").filter(pl.col("flow") == 0).sum())
    cycles = settled.of_flows(pl.col("cwnd_maxima").filter(pl.col("flow") == 1).sum())
    yield Claim(
        location="Section 2.3",
        claim="The tampered flow loses alpha packets at each overflow.",
        quantity="Its drops for each peak of the Reno flow's window, for alpha 2",
        paper=2,
        model=mild.alpha,
        measured=estimates.ratio(drops, cycles, paired=True),
        tolerance=within(0.25),
    )
    steady, greediest = Dumbbell(alpha=3), Dumbbell(alpha=20)
    yield Claim(
        location="Section 3.2.1",
        claim="Beyond the collapse, a higher alpha lowers the throughput further.",
        quantity="The tampered flow's throughput for alpha 20 over that for alpha 3",
        figure="throughputs",
        paper=1,
        model=greediest.model().tampered_bps / steady.model().tampered_bps,
        measured=estimates.ratio(rates[greediest].tampered, rates[steady].tampered),
        tolerance=at_most(1),
    )
    yield Plot(
        "one-rival",
        "The paper's Figure 3: one tampered flow against one Reno flow, at 10 Mbit/s. Its model "
        "shows the collapse only once a timeout takes time.",
        ratio_panels(rows, rates),
    )
    yield Plot(
        "throughputs",
        "The paper's Figure 5: the two flows' throughputs, and the model with the wait.",
        [_throughputs(rows[beta], rates) for beta in (0.5, 0.9)],
    )


def _throughputs(row: list[Dumbbell], rates: dict[Dumbbell, Rates]) -> Panel:
    alphas, models = [case.alpha for case in row], [case.model() for case in row]
    series = [
        Series("tampered", "simulated", alphas, [estimates.mean(rates[c].tampered) for c in row]),
        Series("tampered", "model", alphas, [model.tampered_bps / 1e6 for model in models]),
        Series("Reno", "simulated", alphas, [estimates.mean(rates[c].reno) for c in row]),
        Series("Reno", "model", alphas, [model.reno_bps / 1e6 for model in models]),
    ]
    return Panel(ALPHA, "Throughput (Mbit/s)", series, f"beta {row[0].beta:g}", x_is_log=True)


def ten_rivals(run: Run) -> Findings:
    seeds, base = run.seeds(4, 20), Dumbbell(reno_flows=10, rate_bps=5e7)
    rows = grid(run, base, BETAS)
    yield ratio_claim(
        replace(base, alpha=10, beta=0.7),
        seeds,
        "Section 3.2.1",
        "A high alpha fails on a faster link with more rivals too.",
        at_most(1),
    )
    yield Plot(
        "ten-rivals",
        "The paper's Figure 4: one tampered flow against ten Reno flows, at 50 Mbit/s.",
        ratio_panels(rows, simulated([case for row in rows.values() for case in row], seeds)),
    )


def many_tampered(run: Run) -> Findings:
    seeds = run.seeds(4, 20)
    rows = {
        total: [
            Dumbbell(2, 0.9, total - count, count, rate_bps)
            for count in run.size(counts, range(1, total, max(1, total // 22)))
        ]
        for total, rate_bps, counts in [
            (11, 1e7, [1, 2, 4, 6, 8, 10]),
            (110, 5e7, [1, 10, 30, 55, 80, 100]),
        ]
    }
    rates = simulated([case for row in rows.values() for case in row], seeds)
    few, many = rows[11][0], rows[11][-1]
    before, after = (rates[case].tampered / rates[case].reno for case in (few, many))
    yield Claim(
        location="Section 3.2.2",
        claim="The gain shrinks sharply as more flows are tampered with.",
        quantity="The ratio with 10 tampered flows of 11, over that with one",
        paper=1,
        model=many.model().ratio / few.model().ratio,
        measured=estimates.ratio(after, before),
        tolerance=at_most(0.8),
    )
    claim = "Among 110 flows, tampering ends up losing."
    yield ratio_claim(Dumbbell(2, 0.9, 10, 100, 5e7), seeds, "Section 3.2.2", claim, at_most(1))
    series = []
    for total, row in rows.items():
        label, shares = f"{total} flows", [100 * case.tampered_flows / total for case in row]
        series += [
            Series(label, "simulated", shares, [rates[case].ratio for case in row]),
            Series(label, "model", shares, [case.model().ratio for case in row]),
        ]
    yield Plot(
        "many-tampered",
        "The paper's Figure 6, for alpha 2 and beta 0.9. The model has no timeouts below alpha 3, "
        "and so misses those that small windows bring.",
        [Panel("Tampered flows (%)", RATIO, series)],
    )


def with_sack(run: Run) -> Findings:
    seeds, base = run.seeds(4, 20), Dumbbell(reno_flows=10, rate_bps=5e7, sack=True)
    rows = grid(run, base, [0.5, 0.9])
    claim = "SACK makes tampering pay."
    yield ratio_claim(replace(base, alpha=10), seeds, "Section 4", claim, at_least(1))
    rates = simulated([case for row in rows.values() for case in row], seeds)
    yield Plot(
        "sack",
        "The case that the paper leaves open: a tampered flow with SACK against ten Reno flows. It "
        "repairs a window's losses with one reduction, so nothing holds a high alpha back.",
        [replace(ratio_panels(rows, rates)[1], title=None)],
    )


STUDY = Study(
    title="Tampered TCP",
    paper="Maruyama, Hasegawa and Murata, “Is tampered-TCP really effective for getting higher "
    "throughput in the Internet?”",
    introduction=(
        "A tampered sender adds alpha segments to its window each round trip, and keeps beta of it "
        "at a loss. The paper finds that from alpha 3 it loses so many packets at once that it "
        "times out, and does worse than Reno."
        "\n\n"
        "The flows share a drop-tail buffer of twice the pipe for a minute, at an RTT of 40 ms. "
        "They have a least RTO of 1 s and may fast-retransmit twice in a window, as the analysis "
        "assumes. The other settings are ns-2's default of one fast retransmit a window; modern "
        "timers, with an RTO of 0.2 s and limited transmit; and beta at timeouts too, as in the "
        "paper's text, where ns-2 halves. The ratio is a tampered flow's throughput over a Reno "
        "flow's. The model column adds the wait for each timeout, which the paper leaves out."
    ),
    experiments=[one_rival, ten_rivals, many_tampered, with_sack],
)
