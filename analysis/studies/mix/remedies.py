"""Sections 4, 5.3 and 5.4: a higher dupthresh, what it costs, and other kinds of mix."""

import numpy as np

from flowfit.analysis.studies._captured import capture
from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import Claim, at_least, at_most, within
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.mix._setup import (
    HOPS_S,
    LONG,
    PRINTED,
    PROXY,
    RATE,
    SHORT,
    WINDOW,
    Network,
    Sample,
)
from flowfit.models import mix, reordering

DUPTHRESH = "dupthresh"
#: Above these, the link fills and the window has no more peaks.
THRESHOLDS = [3, 6, 12, 24, 48]


def dupthresh(run: Run) -> Findings:
    networks = {
        name: {d: Network(d, hop_s) for d in THRESHOLDS + [96, 192] * (name == SHORT)}
        for name, hop_s in HOPS_S.items()
    }
    seconds = {SHORT: 60, LONG: 200}
    samples = {
        name: {
            d: network.sample(run, seconds[name] if d in THRESHOLDS else 10, receiver=name == SHORT)
            for d, network in row.items()
        }
        for name, row in networks.items()
    }
    short, long = samples[SHORT], samples[LONG]
    yield Claim(
        location="Theorem 3",
        claim="A higher dupthresh gives a larger window, and so more throughput.",
        quantity="Throughput at dupthresh 48 over that at 24",
        paper=1,
        model=networks[SHORT][48].printed_rate() / networks[SHORT][24].printed_rate(),
        measured=estimates.ratio(short[48].rates, short[24].rates),
        tolerance=at_least(1),
        other_settings={LONG: estimates.ratio(long[48].rates, long[24].rates)},
    )
    yield Claim(
        location="Section 5.3",
        claim="The theory follows the measured window reasonably well as dupthresh grows.",
        quantity=f"{WINDOW} at dupthresh 24",
        paper=round(mix.mean_max_cwnd(24), 1),
        model=mix.mean_max_cwnd(24),
        measured=short[24].window,
        tolerance=within(0.25),
        other_settings={LONG: estimates.mean(long[24].max_cwnds)},
    )
    yield Claim(
        location="Theorem 2",
        claim="The mean window stays below its bound at any dupthresh.",
        quantity=f"{WINDOW} at dupthresh 12",
        paper=round(mix.mean_max_cwnd_bound(12), 1),
        model=mix.mean_max_cwnd(12),
        measured=short[12].window,
        tolerance=at_most(round(mix.mean_max_cwnd_bound(12), 1)),
        other_settings={LONG: estimates.mean(long[12].max_cwnds)},
    )
    yield Claim(
        location="Section 5.3",
        claim="A dupthresh of 192 restores the link's full rate.",
        quantity="Packets a second",
        paper=2440.9,
        model=networks[SHORT][192].printed_rate(),
        measured=short[192].rate,
        tolerance=within(0.01),
    )
    windows, rates = _theory(THRESHOLDS), []
    for name, row in samples.items():
        ours = {d: network.ours() for d, network in networks[name].items()}
        windows += [
            Series(name, "simulated", THRESHOLDS, [row[d].window for d in THRESHOLDS]),
            Series(name, "model", THRESHOLDS, [ours[d].mean_max_cwnd for d in THRESHOLDS]),
        ]
        rates += [
            Series(name, "simulated", row, [sample.rate for sample in row.values()]),
            Series(name, "model", ours, [state.packets_per_s for state in ours.values()]),
        ]
    late = [estimates.mean([100 * (f.reorder_ratio or 0) for f in s.runs]) for s in short.values()]
    yield Plot(
        "dupthresh",
        "The paper's Figures 12 and 13, and the reordering at the receiver. The paper's model has "
        "one curve for every RTT. flowfit's is dashed in each RTT's colour.",
        [
            Panel(DUPTHRESH, WINDOW, windows, x_is_log=True, y_is_log=True),
            Panel(DUPTHRESH, RATE, rates, x_is_log=True, y_is_log=True),
            Panel(
                DUPTHRESH,
                "Packets reordered (%)",
                [Series(SHORT, "simulated", short, late)],
                x_is_log=True,
            ),
        ],
    )


def _theory(thresholds: list[int]) -> list[Series]:
    return [
        Series(PRINTED, "model", thresholds, map(mix.mean_max_cwnd, thresholds)),
        Series("its bound", "model", thresholds, map(mix.mean_max_cwnd_bound, thresholds)),
    ]


def timed_mix(run: Run) -> Findings:
    thresholds = [3, 6, 12, 24]
    # A window reaches the mix as one batch only if the interval is longer than the window's burst.
    timed = {
        f"every {interval_ms} ms": {"kind": "timed", "interval_s": interval_ms / 1000}
        for interval_ms in (50, 20)
    }
    usual, other = timed
    samples = {
        name: {d: Network(d, mix=keys).sample(run, 70) for d in thresholds}
        for name, keys in (timed | {"stop-and-go": Network().mix}).items()
    }
    yield Claim(
        location="Section 5.4",
        claim="The analysis holds for a timed mix too.",
        quantity=f"{WINDOW} at dupthresh 12, flushing {usual}",
        paper=round(mix.mean_max_cwnd(12), 1),
        model=mix.mean_max_cwnd(12),
        measured=samples[usual][12].window,
        tolerance=within(0.25),
        other_settings={f"a flush {other}": estimates.mean(samples[other][12].max_cwnds)},
    )

    def slope(row: dict[int, Sample]) -> estimates.Estimate:
        return estimates.bootstrap(
            lambda a, b, c, d: (a.mean(-1) - b.mean(-1)) / (c.mean(-1) - d.mean(-1)),
            *(each[d].max_cwnds for each in (row, samples["stop-and-go"]) for d in (24, 3)),
        )

    ours = [Network(d).ours().mean_max_cwnd or np.nan for d in (24, 3)]
    yield Claim(
        location="Section 5.4",
        claim="The window grows faster with dupthresh behind a timed mix than a stop-and-go one.",
        quantity="Its growth from dupthresh 3 to 24, timed over stop-and-go (both models)",
        paper=1,
        model=(mix.mean_max_cwnd(24) - mix.mean_max_cwnd(3)) / (ours[0] - ours[1]),
        measured=slope(samples[usual]),
        tolerance=at_least(1),
        other_settings={f"a flush {other}": slope(samples[other])},
    )
    in_order = Network(mix=timed[usual] | {"keep_flow_order": True})
    flow = capture(in_order.scenario(30), run.seed)
    yield Claim(
        location="Section 4.2",
        claim="A timed mix that keeps each flow's order does TCP no harm.",
        quantity="Packets a second",
        paper=2441.4,
        model=in_order.link_packets_per_s,
        measured=flow.rates([2, 25])[0],
        tolerance=within(0.05),
    )
    series = [
        Series(name, "simulated", row, [sample.window for sample in row.values()])
        for name, row in samples.items()
    ]
    yield Plot(
        "timed-mix",
        "The paper's Figure 14, for two intervals of the timed mix, since it gives none.",
        [Panel(DUPTHRESH, WINDOW, [*series, *_theory(thresholds)], x_is_log=True, y_is_log=True)],
    )


def adaptive_dupthresh(run: Run) -> Findings:
    adaptive = {"dupthresh": "adaptive", "sack": True, "limited_transmit": True}
    networks = {
        "no mix": Network(mix=PROXY),
        "dupthresh 192": Network(192),
        "adaptive": Network(flow=adaptive | {"undo": True}),
        "adaptive, no undo": Network(flow=adaptive),
    }
    seconds = {"adaptive": run.size(30, 600), "adaptive, no undo": run.size(60, 600)}
    flows = {
        name: [capture(network.scenario(seconds.get(name, 10)), seed) for seed in run.seeds(5, 20)]
        for name, network in networks.items()
    }

    def filling_s(name: str) -> estimates.Estimate:
        return estimates.mean([networks[name].filling_s(flow) for flow in flows[name]])

    def late_rate(name: str) -> estimates.Estimate:
        edges_s = np.array([0.5, 0.9]) * seconds[name]
        return estimates.mean([flow.rates(edges_s)[0] for flow in flows[name]])

    yield Claim(
        location="Section 5.4",
        claim="With a dupthresh of 192, the link is full after 1.6 s.",
        quantity="Seconds until a round trip delivers 90% of the link's rate (slow start alone)",
        paper=1.6,
        model=networks["dupthresh 192"].slow_start_s(),
        measured=filling_s("dupthresh 192"),
        tolerance=within(0.5),
    )
    yield Claim(
        location="Section 5.4",
        claim="An adaptive dupthresh, as in RR-TCP, reaches the link's rate in the end.",
        quantity="Packets a second, for a sender that undoes needless reductions",
        paper=2441.4,
        model=networks["dupthresh 192"].ours().packets_per_s,
        measured=late_rate("adaptive"),
        tolerance=within(0.05),
        other_settings={"no undo": late_rate("adaptive, no undo")},
    )
    yield Claim(
        location="Section 5.4",
        claim="An adaptive dupthresh takes 500 s to fill the link, too long to be of use.",
        quantity="Seconds until a round trip delivers 90% of the link's rate (slow start alone)",
        paper=500,
        model=networks["adaptive"].slow_start_s(),
        measured=filling_s("adaptive"),
        tolerance=at_least(100),
    )
    series = []
    for name, runs in flows.items():
        edges_s = np.geomspace(0.1, 0.8 * seconds.get(name, 10), 25)
        rates = np.array([flow.rates(edges_s) for flow in runs])
        series.append(Series(name, "simulated", edges_s[1:], map(estimates.mean, rates.T), "line"))
    yield Plot(
        "adaptive-dupthresh",
        "The paper's Figure 15. The adaptive sender follows RR-TCP, and is not the paper's own "
        "code. It fills the link in seconds if it also takes back its needless reductions.",
        [Panel("Time (s)", RATE, series, x_is_log=True)],
    )


def real_loss(run: Run) -> Findings:
    thresholds = [3, 5, 8, 12, 18, 27, 40, 60]
    losses = [0.0005, 0.002, 0.01]
    networks = {p: [Network(d, loss_rate=p) for d in thresholds] for p in losses}
    samples = {p: [network.sample(run, 60) for network in row] for p, row in networks.items()}
    ours = {p: [network.ours().packets_per_s for network in row] for p, row in networks.items()}
    yield Claim(
        location="Section 4.2",
        claim="Under real loss, too high a dupthresh costs throughput.",
        quantity="Throughput at dupthresh 60 over that at 3, with 1% loss (flowfit's model)",
        paper=1,
        model=ours[0.01][-1] / ours[0.01][0],
        measured=estimates.ratio(samples[0.01][-1].rates, samples[0.01][0].rates),
        tolerance=at_most(1),
    )
    curves, best = [], []
    for p, row in samples.items():
        label = f"{100 * p:g}% loss"
        curves += [
            Series(label, "simulated", thresholds, [sample.rate for sample in row]),
            Series(label, "model", thresholds, ours[p]),
        ]
        best.append(
            estimates.bootstrap(
                lambda *rates: np.take(thresholds, np.argmax([r.mean(-1) for r in rates], axis=0)),
                *(sample.rates for sample in row),
            )
        )
    finer = np.geomspace(0.0003, 0.02, 7)
    paths = [Network(loss_rate=p).model_path() for p in finer]
    predicted = [reordering.best_dupthresh(thresholds, **path) for path in paths]
    choices = [
        Series("the best", "simulated", np.multiply(losses, 100), best, "points"),
        Series("the best", "model", 100 * finer, predicted),
    ]
    yield Plot(
        "real-loss",
        "The trade-off of the paper's section 4.2, with flowfit's model. A high dupthresh stops "
        "false retransmits, but a real loss in a smaller window then costs a timeout of a second.",
        [
            Panel(DUPTHRESH, RATE, curves, x_is_log=True),
            Panel("Loss (%)", "Best dupthresh", choices, x_is_log=True),
        ],
    )
