"""Sections 3 and 5.2: what a mix does to TCP."""

import math

import numpy as np
import polars as pl

from flowfit.analysis.studies._captured import Captured, capture
from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import Claim, at_least, at_most, between, within
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.mix._setup import (
    HOPS_S,
    LONG,
    OURS,
    PRINTED,
    PROXY,
    RATE,
    SHORT,
    WINDOW,
    Network,
    Sample,
)
from flowfit.models import mix

TIME = "Time (s)"


def no_mix(run: Run) -> Findings:
    short, long = (Network(hop_s=hop_s, mix=PROXY) for hop_s in HOPS_S.values())
    flow = capture(short.scenario(1.5), run.seed, packets=True)
    yield Claim(
        location="Section 5.2",
        claim="With no mix, TCP gets the link's full rate.",
        quantity="Packets a second",
        paper=2441.4,
        model=short.link_packets_per_s,
        measured=flow.rates([0.6, 1.2])[0],
        tolerance=within(0.01),
    )
    yield Claim(
        location="Section 5.2",
        claim="With no mix, the link is full after 0.4 s.",
        quantity="Seconds until a round trip delivers 90% of the link's rate",
        paper=0.4,
        model=short.slow_start_s(),
        measured=short.filling_s(flow),
        tolerance=within(0.25),
        other_settings={LONG: long.filling_s(capture(long.scenario(5), run.seed))},
    )
    assert flow.packets is not None
    times = flow.packets.filter(pl.col("s") < 0.36)["s"]
    sent = Series(None, "simulated", times, range(1, len(times) + 1), "points")
    yield Plot(
        "no-mix",
        "The paper's Figures 2, 4 and 5. With no mix, Reno sends in bursts until the link is full, "
        "and nothing stops its window.",
        [
            Panel(TIME, "Packet number", [sent]),
            Panel(TIME, "cwnd (segments)", [_cwnd(flow, None)]),
            Panel(TIME, RATE, [_throughput(flow, np.arange(0, 1.21, 0.05))]),
        ],
    )


def one_mix(run: Run) -> Findings:
    networks = {name: Network(hop_s=hop_s) for name, hop_s in HOPS_S.items()}
    samples = {name: network.sample(run, 300) for name, network in networks.items()}
    short, long = samples[SHORT], samples[LONG]
    yield from _theorems(run, short)
    yield Claim(
        location="Section 5.2",
        claim="The measured window peaks at 8.76 segments on average.",
        quantity=WINDOW,
        paper=8.76,
        model=mix.mean_max_cwnd(),
        measured=short.window,
        tolerance=within(0.15),
        other_settings={LONG: estimates.mean(long.max_cwnds)},
    )
    yield Claim(
        location="Section 5.2",
        claim="The mix cuts the throughput to 31.23 packets a second.",
        quantity="Packets a second",
        paper=31.23,
        model=networks[SHORT].printed_rate(),
        measured=short.rate,
        tolerance=within(0.2),
        other_settings={LONG: long.rate},
    )
    ours = [network.ours().mean_max_cwnd or math.nan for network in networks.values()]
    yield Claim(
        location="Section 3.2",
        claim="The window does not depend on the RTT.",
        quantity="W at 210 ms over W at 50 ms (flowfit's model)",
        paper=1,
        model=ours[1] / ours[0],
        measured=estimates.ratio(long.max_cwnds, short.max_cwnds),
        tolerance=within(0.1),
    )
    flow, sizes = short.runs[0], range(3, 21)
    peaks = flow.reductions.filter(pl.col("s") < 12)
    printed = mix.max_cwnd_distribution()
    shares = [
        Series(name, "simulated", sizes, [estimates.mean(each.max_cwnds == n) for n in sizes])
        for name, each in samples.items()
    ]
    yield Plot(
        "one-mix",
        "The paper's Figures 6 and 7, and the distribution of the window's peaks beside its "
        "Lemma 3. The peaks are higher than it says, and grow with the RTT.",
        [
            Panel(
                TIME,
                "cwnd (segments)",
                [
                    _cwnd(flow, SHORT, until_s=12),
                    Series(
                        "peaks", "simulated", peaks["s"], peaks["cwnd_before_segments"], "points"
                    ),
                ],
            ),
            Panel(TIME, RATE, [_throughput(flow, np.arange(0, 61), SHORT)]),
            Panel(
                "Peak of cwnd (segments)",
                "Share of the peaks",
                [*shares, Series(PRINTED, "model", sizes, [printed.get(n, 0) for n in sizes])],
            ),
        ],
    )


def _theorems(run: Run, sample: Sample) -> Findings:
    # The ACK advances only at an arrival that is later than those of all earlier packets.
    arrivals = np.random.default_rng(run.seed).random((run.size(10_000, 100_000), 8)).argsort()
    advances = np.maximum.accumulate(arrivals, axis=1)
    yield Claim(
        location="Lemma 2",
        claim="A shuffled window of n sets off no fast retransmit with the chance 2 · 3ⁿ⁻² / n!.",
        quantity="Percent for n = 8, counting duplicate ACKs as a receiver sends them",
        paper=round(100 * mix.survival(8), 2),
        model=100 * mix.survival(8, counting="exact"),
        measured=estimates.mean(100 * (np.diff(advances, prepend=-1).max(axis=1) <= 3)),
        origin="synthetic",
        tolerance=within(0.1),
    )
    yield Claim(
        location="Theorem 1",
        claim="The distribution of Lemma 3 has the mean 8.27.",
        quantity=WINDOW,
        paper=mix.STATED_MEAN_MAX_CWND,
        model=mix.mean_max_cwnd(),
        measured=sample.window,
        judged="model",
        tolerance=within(0.01),
    )
    yield Claim(
        location="Theorem 1",
        claim="The sum that bounds the mean window is 13.30.",
        quantity=WINDOW,
        paper=13.3,
        model=mix.mean_max_cwnd_bound(),
        measured=sample.window,
        judged="model",
        tolerance=within(0.01),
    )


def bandwidth(run: Run) -> Findings:
    megabits = [2, 5, 10, 20, 50, 100, 1000]
    networks = [Network(rate_bps=1e6 * rate) for rate in megabits]
    samples = [network.sample(run) for network in networks]
    usual = megabits.index(10)
    yield Claim(
        location="Section 3.4",
        claim="A faster link does not raise the throughput.",
        quantity="Throughput at 1 Gbit/s over that at 10 Mbit/s",
        paper=1,
        model=networks[-1].printed_rate() / networks[usual].printed_rate(),
        measured=estimates.ratio(samples[-1].rates, samples[usual].rates),
        tolerance=at_most(1.1),
    )
    series = [
        Series(None, "simulated", megabits, [sample.rate for sample in samples]),
        Series(OURS, "model", megabits, [network.ours().packets_per_s for network in networks]),
        Series(PRINTED, "model", megabits, [network.printed_rate() for network in networks]),
    ]
    yield Plot(
        "bandwidth",
        "The paper's Figure 8. A faster link does not help. A slow one spaces the packets out, so "
        "that fewer overtake each other.",
        [Panel("Link rate (Mbit/s)", RATE, series, x_is_log=True)],
    )


def many_mixes(run: Run) -> Findings:
    counts = range(1, 9)
    networks = [Network(mixes=count) for count in counts]
    samples = [network.sample(run, 150) for network in networks]
    ours = [network.ours() for network in networks]
    rtts_ms = [1000 * network.round_trip()[0] for network in networks]
    stated = [network.printed_rate(mix.STATED_MEAN_MAX_CWND) for network in networks]
    yield Claim(
        location="Section 5.2",
        claim="More mixes do not shrink the window, and enlarge it only a little.",
        quantity="W with 8 mixes over W with one (flowfit's model)",
        paper=1,
        model=(ours[-1].mean_max_cwnd or math.nan) / (ours[0].mean_max_cwnd or math.nan),
        measured=estimates.ratio(samples[-1].max_cwnds, samples[0].max_cwnds),
        tolerance=between(1, 1.5),
    )
    first, middle, last = (samples[n].rtts_ms for n in (0, 3, 6))
    yield Claim(
        location="Section 5.2",
        claim="The RTT grows linearly with the number of mixes.",
        quantity="Its growth from 4 mixes to 7, over that from 1 to 4",
        paper=1,
        model=(rtts_ms[6] - rtts_ms[3]) / (rtts_ms[3] - rtts_ms[0]),
        measured=estimates.ratio(last - middle, middle - first, paired=True),
        tolerance=within(0.05),
    )
    yield Claim(
        location="Section 5.2",
        claim="Equation 14, with W = 8.27, bounds the throughput from above.",
        quantity="The bound over the throughput, with 8 mixes (flowfit's model)",
        paper=1,
        model=stated[-1] / ours[-1].packets_per_s,
        measured=estimates.mean(stated[-1] / samples[-1].rates),
        tolerance=at_least(1),
    )
    label = "Mixes"
    windows = [
        Series(None, "simulated", counts, [sample.window for sample in samples]),
        Series(OURS, "model", counts, [state.mean_max_cwnd for state in ours]),
        Series(PRINTED, "model", counts, [mix.mean_max_cwnd() for _ in counts]),
    ]
    rtts = [
        Series(None, "simulated", counts, [estimates.mean(sample.rtts_ms) for sample in samples]),
        Series(PRINTED, "model", counts, rtts_ms),
    ]
    rates = [
        Series(None, "simulated", counts, [sample.rate for sample in samples]),
        Series(OURS, "model", counts, [state.packets_per_s for state in ours]),
        Series(PRINTED, "model", counts, [network.printed_rate() for network in networks]),
    ]
    yield Plot(
        "many-mixes",
        "The paper's Figures 9 to 11. Each mix adds a link of 10 ms, so the throughput falls "
        "although the window does not.",
        [Panel(label, WINDOW, windows), Panel(label, "RTT (ms)", rtts), Panel(label, RATE, rates)],
    )


def _cwnd(flow: Captured, label: str | None, until_s: float = math.inf) -> Series:
    rounds = flow.rounds.filter(pl.col("s") < until_s, ~pl.col("cwnd_is_lower_bound"))
    return Series(label, "simulated", rounds["s"], rounds["cwnd_segments"], "line")


def _throughput(flow: Captured, edges_s: np.ndarray, label: str | None = None) -> Series:
    return Series(label, "simulated", edges_s[1:], flow.rates(edges_s), "line")
