"""Sections 3 and 5.2: TCP with no mix, and what one mix does to it."""

import math

import numpy as np
import polars as pl

from flowfit.analysis.studies._captured import Captured, capture
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.cases import under_settings
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.mix._setup import (
    FILLING,
    LONG,
    PAPER_FULL_RATE,
    PAPER_RATE,
    PAPER_WINDOW,
    PRINTED,
    PROXY,
    RATE,
    SHORT,
    STATED,
    TIME,
    WINDOW,
    Network,
    at_each_rtt,
)
from flowfit.models import mix

CWND = "cwnd (segments)"


def no_mix(run: Run) -> Findings:
    networks = at_each_rtt(mix=PROXY)
    short = networks[SHORT]
    yield Claim(
        location="Section 5.2",
        claim="With no mix, TCP gets the link's full rate of 2,441.4 packets a second.",
        quantity="Packets a second, after slow start",
        model=short.link_packets_per_s,
        tolerance=rule.measured(PAPER_FULL_RATE),
        **under_settings({name: each.sample(run, 5, 5).rate for name, each in networks.items()}),
    )
    yield Claim(
        location="Section 5.2",
        claim="With no mix, TCP fills the link in 0.4 s.",
        quantity=f"{FILLING}. The model is slow start alone",
        model=short.slow_start_s(),
        tolerance=rule.measured(0.4),
        **under_settings({name: each.filling_s(run) for name, each in networks.items()}),
    )
    flow = capture(short.scenario(1.5), run.seed, packets=True)
    assert flow.packets is not None
    times = flow.packets.filter(pl.col("s") < 0.36)["s"]
    sent = Series(None, "simulated", times, range(1, len(times) + 1), "points")
    full = Series(STATED, "paper", [0.4], [PAPER_FULL_RATE])
    yield Plot(
        "no-mix",
        "With no mix, Reno sends in bursts until the link is full, and nothing stops its "
        "congestion window (cwnd) from growing. These are the paper's Figures 2, 4 and 5.",
        [
            Panel(TIME, "Packet number", [sent]),
            Panel(TIME, CWND, [_cwnd(flow, None)]),
            Panel(TIME, RATE, [_throughput(flow, np.arange(0, 1.21, 0.05), None), full]),
        ],
    )


def one_mix(run: Run) -> Findings:
    yield from _theorems(run)
    networks = at_each_rtt()
    short, long = networks.values()
    settings = networks | {"10 background sessions": Network(background_sessions=10)}
    samples = {name: network.sample(run, 300) for name, network in settings.items()}
    yield Claim(
        location="Section 5.2",
        claim="Behind one mix, the congestion window peaks at 8.76 segments on average.",
        quantity=WINDOW,
        model=mix.mean_max_cwnd(),
        tolerance=rule.measured(PAPER_WINDOW),
        **under_settings({name: estimates.mean(each.windows) for name, each in samples.items()}),
    )
    full = short.link_packets_per_s
    yield Claim(
        location="Section 5.2",
        claim="One mix cuts TCP's throughput dramatically, although no packet is lost.",
        quantity="Throughput over the link's rate",
        model=short.printed_rate() / full,
        tolerance=rule.MUCH_LESS,
        **under_settings({name: estimates.mean(s.rates / full) for name, s in samples.items()}),
    )
    yield Claim(
        location="Section 5.2",
        claim="One mix cuts the throughput to 31.23 packets a second.",
        quantity="Packets a second",
        model=short.printed_rate(),
        tolerance=rule.measured(PAPER_RATE),
        **under_settings({name: each.rate for name, each in samples.items()}),
    )
    yield Claim(
        location="Section 3.2",
        claim="Behind a mix, the congestion window's peaks do not depend on the RTT.",
        quantity="Mean peak of cwnd at an RTT of 210 ms over that at 50 ms. The model is flowfit's",
        model=(long.ours().mean_max_cwnd or math.nan) / (short.ours().mean_max_cwnd or math.nan),
        measured=estimates.ratio(samples[LONG].windows, samples[SHORT].windows),
        tolerance=rule.SAME,
    )
    yield _one_mix_plot({name: each.captures(run, 300, 20) for name, each in networks.items()})


def _theorems(run: Run) -> Findings:
    # The ACK advances only at an arrival that is later than those of all earlier packets.
    arrivals = np.random.default_rng(run.seed).random((run.size(10_000, 100_000), 8)).argsort()
    advances = np.maximum.accumulate(arrivals, axis=1)
    survives = np.diff(advances, prepend=-1).max(axis=1) <= 3
    yield Claim(
        location="Lemma 2",
        claim="If a mix shuffles n packets, the chance of no fast retransmit is 2 · 3ⁿ⁻² / n!.",
        quantity="The chance for 8 packets, counting duplicate ACKs as a receiver sends them, over "
        "the formula's. The model is an exact count",
        model=mix.survival(8, counting="exact") / mix.survival(8),
        measured=estimates.mean(survives / mix.survival(8)),
        origin="synthetic",
        tolerance=rule.SAME,
        is_mathematical=True,
    )
    yield Claim(
        location="Theorem 1",
        claim="The paper's formula for the mean peak of the congestion window comes to 8.27.",
        quantity="The sum in equation 12, in segments",
        model=mix.mean_max_cwnd(),
        judged="model",
        tolerance=rule.calculated(mix.STATED_MEAN_MAX_CWND),
        is_mathematical=True,
    )
    yield Claim(
        location="Theorem 1",
        claim="The paper's upper bound on the mean peak of the congestion window comes to 13.30.",
        quantity="The sum in equation 13, in segments",
        model=mix.mean_max_cwnd_bound(),
        judged="model",
        tolerance=rule.calculated("13.30"),
        is_mathematical=True,
    )


def _one_mix_plot(captures: dict[str, list[Captured]]) -> Plot:
    flow, sizes, shown_s = captures[SHORT][0], range(3, 21), 12
    windows = [
        _cwnd(flow, SHORT, shown_s),
        Series(STATED, "paper", [0, shown_s], [PAPER_WINDOW] * 2, "line"),
    ]
    rates = [_throughput(runs[0], np.arange(0, 61), name) for name, runs in captures.items()]
    rates.append(Series(STATED, "paper", [0, 60], [PAPER_RATE] * 2, "line"))
    shares = [
        Series(
            name,
            "simulated",
            sizes,
            [estimates.mean([np.mean(each.max_cwnds == n) for each in runs]) for n in sizes],
        )
        for name, runs in captures.items()
    ]
    printed = mix.max_cwnd_distribution()
    shares.append(Series(PRINTED, "model", sizes, [printed.get(n, 0) for n in sizes]))
    return Plot(
        "one-mix",
        "Behind one mix, Reno keeps halving its congestion window (cwnd), as in the paper's "
        "Figures 6 and 7. The dotted lines are the mean peak and the throughput that it states. "
        "The last panel shows that the peaks, read from captures in whole segments, are higher "
        "than its Lemma 3 predicts, and grow with the RTT.",
        [
            Panel(TIME, CWND, windows),
            Panel(TIME, RATE, rates),
            Panel("Peak of cwnd (segments)", "Share of the peaks", shares),
        ],
    )


def _cwnd(flow: Captured, label: str | None, until_s: float = math.inf) -> Series:
    rounds = flow.rounds.filter(pl.col("s") < until_s, ~pl.col("cwnd_is_lower_bound"))
    return Series(label, "simulated", rounds["s"], rounds["cwnd_segments"], "line")


def _throughput(flow: Captured, edges_s: np.ndarray, label: str | None) -> Series:
    return Series(label, "simulated", edges_s[1:], flow.rates(edges_s), "line")
