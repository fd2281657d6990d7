"""Sections 5.2.2, 5.2.4 and 5.2.5: a shaped flow on a lossy WAN."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from flowfit.analysis.studies._simulated import Floats
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.cases import highest, largest_error, lowest, percent_more
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.shaping._packets import Packets
from flowfit.analysis.studies.shaping._setup import (
    COARSE_TIMER,
    COMPARED,
    FINE_TIMER,
    GOODPUT,
    LOSS,
    MSS,
    PACKET_BYTES,
    RENO,
    SCHEMES,
    WARMUP_S,
    Testbed,
    goodputs,
)

WITH_RENO = "Reno without SACK, and a large receiver's window"


def wan_loss(run: Run) -> Findings:
    losses, duration_s = [0.001, 0.002, 0.005, 0.01, 0.02, 0.04, 0.08], run.size(200, 2000)
    beds = {(name, p): Testbed(name, 200, loss_rate=p) for name in SCHEMES for p in losses}
    rates = goodputs(beds, run, duration_s)
    reno = goodputs(
        {key: replace(bed, flows=[RENO]) for key, bed in beds.items() if key[0] in COMPARED},
        run,
        duration_s,
    )

    def judged(rates: dict[tuple[str, float], Floats]) -> list[Estimate]:
        def ratio(ours: str, theirs: str, p: float) -> Estimate:
            return estimates.ratio(rates[ours, p], rates[theirs, p], paired=True)

        return [
            percent_more(ratio("PostACK", "TCR", 0.01)),
            lowest(ratio("PostACK", "TCR", p) for p in losses if p < 0.04),
            largest_error(ratio("PostACK", "PFQ", p) for p in losses),
            largest_error(ratio(*pair, 0.08) for pair in combinations(COMPARED, 2)),
        ]

    gain = beds["PostACK", 0.01].model_kb_per_s() / beds["TCR", 0.01].model_kb_per_s()
    claims = [
        (
            "At 1% random loss in the WAN, a flow gets 10% more goodput under PostACK than under "
            "TCR.",
            "Percent more, for one flow in a class of 200 KB/s",
            100 * (gain - 1),
            rule.measured(10),
        ),
        (
            "Below 4% random loss in the WAN, a flow gets more goodput under PostACK than under "
            "TCR.",
            "PostACK's goodput over TCR's, at the worst loss rate from 0.1% to 2%",
            None,
            rule.MORE,
        ),
        (
            "Under loss, queuing a flow's ACKs (PostACK) gives the same goodput as queuing its "
            "data (PFQ).",
            "Their relative difference, at the worst loss rate from 0.1% to 8%",
            None,
            rule.SMALL_ERROR,
        ),
        (
            "Beyond 4% random loss in the WAN, PFQ, TCR and PostACK give the same goodput.",
            "The largest relative difference between two of them, at 8% loss",
            None,
            rule.SMALL_ERROR,
        ),
    ]
    for (claim, quantity, model, tolerance), measured, other in zip(
        claims, judged(rates), judged(reno), strict=True
    ):
        yield Claim(
            location="Section 5.2.2",
            claim=claim,
            quantity=quantity,
            model=model,
            measured=measured,
            tolerance=tolerance,
            other_settings={WITH_RENO: other},
        )
    percents = np.multiply(losses, 100)
    curves = [
        Series(name, "simulated", percents, [estimates.mean(rates[name, p]) for p in losses])
        for name in SCHEMES
    ]
    curves += [
        Series(name, "model", percents, [beds[name, p].model_kb_per_s() for p in losses])
        for name in ("PFQ", "TCR")
    ]
    gains = [
        percent_more(estimates.ratio(rates["PostACK", p], rates["TCR", p], paired=True))
        for p in losses
    ]
    gained = [
        Series("PostACK", "simulated", percents, gains),
        Series("PostACK", "paper", [1], [10]),
    ]
    yield Plot(
        "loss",
        "The paper's Figure 9d: one flow in a class of 200 KB/s, where CBQ and PFQ are the same. "
        "After a loss, PostACK spends turns on ACKs that release no data, while PFQ's queue keeps "
        "the link busy. The open marker is the gain that the paper states.",
        [
            Panel(LOSS, GOODPUT, curves, "Mean goodput", x_is_log=True),
            Panel(LOSS, "Gain (%)", gained, "PostACK's gain over TCR", x_is_log=True),
        ],
    )
    edges_s, panels = np.arange(10, 30.1, 0.5), []
    for name in COMPARED:
        packets = Packets.of(beds[name, 0.005].scenario(20), run.seed)
        trace = Series(name, "simulated", edges_s[1:], packets.goodput(edges_s)[0], "line")
        panels.append(Panel("Time (s)", GOODPUT, [trace], name))
    yield Plot(
        "loss-over-time",
        "The paper's Figures 9a to 9c: that flow's goodput in each half second of one run, at 0.5% "
        "random loss.",
        panels,
    )


def tiny_windows(run: Run) -> Findings:
    timers = {"10 ms": FINE_TIMER, "500 ms": COARSE_TIMER}
    fine, coarse = timers
    #: For each rate, the share of packets that is lost.
    classes = {10: 1 / 40, 100: 1 / 100}
    beds = {
        (name, rate, timer): Testbed(name, rate, [keys], loss_rate=p, is_periodic=True)
        for name in SCHEMES
        for rate, p in classes.items()
        for timer, keys in timers.items()
    }
    rates = goodputs(beds, run, run.size(400, 2000))
    yield Claim(
        location="Sections 2.4.3 and 5.2.4",
        claim="When TCR clamps the window to one packet, a sender with a coarse retransmission "
        "timer gets less goodput than one with a fine timer.",
        quantity="Goodput with a timer of 500 ms over that with 10 ms, in a class of 10 KB/s that "
        "loses one packet in 40",
        measured=estimates.ratio(rates["TCR", 10, coarse], rates["TCR", 10, fine]),
        tolerance=rule.LESS,
    )
    yield Claim(
        location="Section 5.2.4",
        claim="Under periodic loss, PostACK keeps a flow at its target rate, whether the sender's "
        "retransmission timer is fine or coarse.",
        quantity="Goodput over the class's rate less the headers, at the worst of two timers and "
        "two classes",
        measured=lowest(
            estimates.mean(rates["PostACK", rate, timer] / (rate * MSS / PACKET_BYTES))
            for rate in classes
            for timer in timers
        ),
        tolerance=rule.SAME,
    )
    yield Claim(
        location="Section 5.2.4",
        claim="When TCR clamps the window to five packets, Windows 2000 and Solaris 8 get a little "
        "less goodput than Linux 2.2 and FreeBSD 4.",
        quantity="Their goodput over the others', in a class of 100 KB/s that loses one packet in "
        "100",
        tolerance=rule.LESS,
        missing_data="transfers from those four operating systems through a TCR gateway, since the "
        "simulated senders differ only in their timers",
    )

    def bars(name: str, rate: int) -> Series:
        means = [estimates.mean(rates[name, rate, timer]) for timer in timers]
        return Series(name, "simulated", timers, means, "bars")

    yield Plot(
        "tiny-windows",
        "The paper's Figure 11, with two retransmission timers in the place of its four operating "
        "systems. At 10 KB/s, TCR's window is one packet, so each loss is a timeout.",
        [
            Panel(
                "The tick of the sender's timer",
                GOODPUT,
                [bars(name, rate) for name in SCHEMES],
                f"{rate} KB/s, losing one packet in {1 / p:.0f}",
            )
            for rate, p in classes.items()
        ],
    )


def long_path(run: Run) -> Findings:
    """The paper gives only the ranges of its seven trials, so ours are evenly spread over them."""
    losses, rtts_s = np.linspace(0.002, 0.007, 7), np.linspace(0.102, 0.168, 7)
    edges_s, seeds = np.arange(10, 50.1), run.seeds(5, 20)

    def trial(name: str, number: int, seed: int) -> Floats:
        bed = Testbed(name, 100, wan_rtt_s=rtts_s[number], loss_rate=losses[number])
        packets = Packets.of(bed.scenario(60 - WARMUP_S), seed * len(losses) + number)
        return np.asarray(packets.goodput(edges_s)[0])

    #: By seed, trial and second.
    rates = {
        name: np.array([[trial(name, n, seed) for n in range(len(losses))] for seed in seeds])
        for name in COMPARED
    }
    means = {name: each.mean(axis=(1, 2)) for name, each in rates.items()}
    spreads = {name: each.std(axis=2).mean(axis=1) for name, each in rates.items()}
    path = "On a simulated path with the delays and loss rates of the paper's live trials"
    yield Claim(
        location="Section 5.2.5",
        claim=f"{path}, TCR gives less goodput than PFQ and PostACK.",
        quantity="TCR's goodput over the slower of the other two's, in seven trials of 100 KB/s",
        measured=highest(
            estimates.ratio(means["TCR"], means[name], paired=True) for name in ("PFQ", "PostACK")
        ),
        tolerance=rule.LESS,
    )
    yield Claim(
        location="Section 5.2.5",
        claim=f"{path}, the rate varies less under PostACK than under PFQ or TCR.",
        quantity="The standard deviation of each second's goodput at the receiver, under PostACK "
        "over the steadier of the other two's",
        measured=highest(
            estimates.ratio(spreads["PostACK"], spreads[n], paired=True) for n in ("PFQ", "TCR")
        ),
        tolerance=rule.LESS,
    )
    yield Claim(
        location="Section 5.2.5",
        claim="On a live Internet path across the Pacific, even slight loss lowers the goodput "
        "under TCR.",
        quantity="TCR's goodput over PostACK's",
        tolerance=rule.LESS,
        missing_data="transfers through each gateway over a real long-distance path, whose losses "
        "come in bursts and whose delay varies",
    )
    middle = len(losses) // 2
    by_trial = [
        Series(name, "simulated", 100 * losses, map(estimates.mean, each.mean(axis=2).T))
        for name, each in rates.items()
    ]
    traces = [
        Series(name, "simulated", edges_s[1:], each[0, middle], "line")
        for name, each in rates.items()
    ]
    yield Plot(
        "long-path",
        "A simulation in the place of the paper's Figure 12, which was measured on the Internet. "
        "One flow runs in a class of 100 KB/s. Over the seven trials, random loss rises from 0.2% "
        "to 0.7% and the WAN's round trip from 102 to 168 ms, which are the paper's ranges.",
        [
            Panel(LOSS, GOODPUT, by_trial, "The seven trials"),
            Panel("Time (s)", GOODPUT, traces, "One run of the middle trial"),
        ],
    )
