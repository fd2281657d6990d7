"""Sections 4.2 and 5.4: the other remedies, and what a high dupthresh costs."""

from dataclasses import replace

import numpy as np

from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.cases import under_settings
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.mix._setup import (
    FILLING,
    MOST_FILLING_S,
    PAPER_FULL_RATE,
    PROXY,
    RATE,
    SHORT,
    TIME,
    Network,
    at_each_rtt,
)
from flowfit.models import reordering

#: When the paper's senders reach the link's rate, in its Figure 15.
PAPER_FILLING_S = {"no mix": 0.4, "dupthresh 192": 1.6, "adaptive, with undo": 500}


def order_within_flows(run: Run) -> Findings:
    timed = {"kind": "timed", "interval_s": 0.05}
    shuffled, in_order = (
        {name: each.sample(run, 20) for name, each in at_each_rtt(mix=keys).items()}
        for keys in (timed, timed | {"keep_flow_order": True})
    )
    yield Claim(
        location="Section 4.2",
        claim="A timed mix gives TCP more throughput if it keeps each flow's packets in order.",
        quantity="Throughput over that behind a timed mix that shuffles all packets",
        tolerance=rule.MORE,
        **under_settings(
            {name: estimates.ratio(in_order[name].rates, shuffled[name].rates) for name in in_order}
        ),
    )
    bars = [
        Series(label, "simulated", row, [sample.rate for sample in row.values()], "bars")
        for label, row in [("all shuffled", shuffled), ("each flow in order", in_order)]
    ]
    yield Plot(
        "order-within-flows",
        "The remedy that the paper's section 4.2 mentions and does not try: a timed mix that keeps "
        "each flow's packets in order. It flushes every 50 ms. The labels give the RTT with a "
        "stop-and-go mix.",
        [Panel("Path", RATE, bars)],
    )


def adaptive_dupthresh(run: Run) -> Findings:
    flow = {"dupthresh": "adaptive", "sack": True, "limited_transmit": True}
    adaptive = {
        "with undo": Network(flow=flow | {"undo": True}),
        "without undo": Network(flow=flow),
    }
    fixed = at_each_rtt(dupthresh=192)
    yield Claim(
        location="Section 5.4",
        claim="Behind a mix, TCP with a duplicate-ACK threshold (dupthresh) of 192 fills the link "
        "in about 1.6 s.",
        quantity=f"{FILLING}. The model is slow start alone",
        model=fixed[SHORT].slow_start_s(),
        tolerance=rule.measured(PAPER_FILLING_S["dupthresh 192"]),
        **under_settings({name: network.filling_s(run) for name, network in fixed.items()}),
    )
    sender = (
        "for flowfit's imitation of RR-TCP. With undo, as in the first value, it takes back "
        "spurious window reductions"
    )
    paper_s = PAPER_FILLING_S["adaptive, with undo"]
    late = {name: each.sample(run, 50, warmup_s=paper_s) for name, each in adaptive.items()}
    shares = [estimates.mean(each.rates / Network().link_packets_per_s) for each in late.values()]
    yield Claim(
        location="Section 5.4",
        claim="RR-TCP, which adapts its duplicate-ACK threshold, in the end gets the link's full "
        "rate behind a mix.",
        quantity=f"Throughput after 500 s over the link's rate, {sender}",
        measured=shares[0],
        other_settings={"no undo": shares[1]},
        tolerance=rule.SAME,
    )
    yield Claim(
        location="Section 5.4",
        claim="RR-TCP, which adapts its duplicate-ACK threshold, takes about 500 s to fill the "
        "link behind a mix.",
        quantity=f"{FILLING}, {sender}. A run that never gets there counts as {MOST_FILLING_S} s",
        tolerance=rule.measured(paper_s),
        **under_settings(
            {
                f"{name} and {undo}": replace(network, hop_s=path.hop_s).filling_s(run)
                for name, path in at_each_rtt().items()
                for undo, network in zip(("undo", "no undo"), adaptive.values(), strict=True)
            }
        ),
    )
    series = [
        _rate_over_time(run, "no mix", Network(mix=PROXY), 10),
        _rate_over_time(run, "dupthresh 192", fixed[SHORT], 10),
    ]
    for name, network in adaptive.items():
        series.append(_rate_over_time(run, f"adaptive, {name}", network, run.size(40, 400)))
        series.append(Series(f"adaptive, {name}", "simulated", [550], [late[name].rate], "points"))
    series += [Series(name, "paper", [s], [PAPER_FULL_RATE]) for name, s in PAPER_FILLING_S.items()]
    yield Plot(
        "adaptive-dupthresh",
        "How soon each sender fills the link, as in the paper's Figure 15. The open marks are the "
        "times that the paper states. The adaptive sender sets its duplicate-ACK threshold "
        "(dupthresh) in the manner of RR-TCP, and is not the code that the paper ran. With undo, "
        "it takes back a window reduction that proves spurious. The last marks are its throughput "
        "after 500 s.",
        [Panel(TIME, RATE, series, x_is_log=True)],
    )


def _rate_over_time(run: Run, label: str, network: Network, duration_s: float) -> Series:
    edges_s = np.geomspace(0.1, 0.8 * duration_s, 25)
    rates = np.array([flow.rates(edges_s) for flow in network.captures(run, duration_s)])
    return Series(label, "simulated", edges_s[1:], map(estimates.mean, rates.T), "line")


def real_loss(run: Run) -> Findings:
    thresholds = [3, 5, 8, 12, 18, 27, 40, 60]
    losses = [0.0005, 0.002, 0.01]
    networks = {p: [Network(d, loss_rate=p) for d in thresholds] for p in losses}
    samples = {p: [network.sample(run, 150) for network in row] for p, row in networks.items()}
    ours = {p: [network.ours().packets_per_s for network in row] for p, row in networks.items()}
    yield Claim(
        location="Section 4.2",
        claim="When packets are really lost, too high a duplicate-ACK threshold (dupthresh) can "
        "cost throughput.",
        quantity="Throughput at dupthresh 60 over that at 3, with 1% loss. The model is flowfit's",
        model=ours[0.01][-1] / ours[0.01][0],
        measured=estimates.ratio(samples[0.01][-1].rates, samples[0.01][0].rates),
        tolerance=rule.LESS,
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
                lambda *rates: np.array(thresholds, float)[
                    np.argmax([r.mean(-1) for r in rates], 0)
                ],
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
        "The trade-off that the paper's section 4.2 describes, with flowfit's model. A high "
        "duplicate-ACK threshold (dupthresh) stops spurious retransmissions, but a real loss in a "
        "smaller window than that then costs a timeout of a second.",
        [
            Panel("dupthresh", RATE, curves, x_is_log=True),
            Panel("Loss (%)", "Best dupthresh", choices, x_is_log=True),
        ],
    )
