"""Tables 1 and 2, which compare the schemes. Their claims are as the text around them has them."""

import time
from dataclasses import replace
from itertools import combinations

import numpy as np

from flowfit.analysis.studies._simulated import Floats, Keys, sweep
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.cases import highest, largest_error, lowest
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.shaping._packets import Packets
from flowfit.analysis.studies.shaping._setup import (
    COARSE_TIMER,
    COMPARED,
    MSS,
    PACKET_BYTES,
    RTTS_S,
    SCHEMES,
    WARMUP_S,
    Testbed,
    goodputs,
    three_flows,
)
from flowfit.collectors.simulator import simulate

#: The time in which a class of 200 KB/s sends a packet of each of three flows.
TURN_S = 3 * PACKET_BYTES / 200_000
#: A sender whose window keeps growing, so that some ACKs release two packets.
GROWING: Keys = {"receive_window_bytes": 1_000_000, "initial_ssthresh_segments": 8}


def comparison(run: Run) -> Findings:
    """Table 1."""
    duration_s, seeds = run.size(60, 600), run.seeds(5, 20)
    spans_s = TURN_S * 2.0 ** np.arange(8)

    def evenness(name: str, flow: Keys | None = None, loss_rate: float = 0) -> Floats:
        """By seed and span: the mean of the least that a flow sends in a span over the most."""
        scenario = three_flows(name, RTTS_S, flow, loss_rate).scenario(duration_s)
        runs = [Packets.of(scenario, seed) for seed in seeds]
        return np.array([[_evenness(each, span, duration_s) for span in spans_s] for each in runs])

    lossless = {name: evenness(name) for name in SCHEMES}
    lossy = {name: evenness(name, loss_rate=0.01) for name in SCHEMES}
    growing = {name: evenness(name, GROWING) for name in COMPARED}
    measure = "The least that one of three flows sends over the most, in spans of"
    several_rtts, one_turn = f"{spans_s[-1]:.1f} s", f"{1000 * TURN_S:g} ms"
    still_growing = "windows that keep growing"
    yield Claim(
        location="Section 7, on Table 1",
        claim="Without loss, PFQ, TCR and PostACK all give flows equal rates over several RTTs.",
        quantity=f"{measure} {several_rtts}, under the worst of the three",
        measured=lowest(estimates.mean(lossless[name][:, -1]) for name in COMPARED),
        tolerance=rule.SAME,
        other_settings={still_growing: lowest(estimates.mean(e[:, -1]) for e in growing.values())},
    )

    def against_the_others(values: dict[str, Floats]) -> Estimate:
        ours = values["PostACK"][:, 0]
        return highest(estimates.ratio(ours, values[name][:, 0]) for name in ("PFQ", "TCR"))

    yield Claim(
        location="Section 7, on Table 1",
        claim="Over very short spans, flows' rates are less equal under PostACK than under PFQ "
        "and TCR.",
        quantity=f"{measure} {one_turn}: PostACK's over the lower of the other two's",
        measured=against_the_others(lossless),
        tolerance=rule.LESS,
        other_settings={still_growing: against_the_others(growing)},
    )
    yield Claim(
        location="Section 7, on Table 1",
        claim="Loss in the WAN makes flows' rates less equal under TCR.",
        quantity=f"{measure} {several_rtts}: at 1% loss over that without loss",
        measured=estimates.ratio(lossy["TCR"][:, -1], lossless["TCR"][:, -1]),
        tolerance=rule.LESS,
    )
    panels = [
        Panel(
            "Span (ms)",
            "Slowest flow over fastest",
            [
                Series(name, "simulated", 1000 * spans_s, map(estimates.mean, each.T))
                for name, each in values.items()
            ],
            title,
            x_is_log=True,
        )
        for title, values in (("Fairness without loss", lossless), ("Fairness at 1% loss", lossy))
    ]
    yield Plot(
        "comparison",
        "The paper's Table 1, as measurements of the four things that its section 1.2.1 names. "
        "Fairness is that of Figure 10's three flows at their senders, within spans of each "
        "length. The buffer is for 25 flows in 500 KB/s. Goodput is that of one flow, in a class "
        "of 200 KB/s at 1% random loss, and in one of 10 KB/s that loses every 40th packet of a "
        "sender with a 500 ms timer.",
        [*panels, *_other_metrics(run, duration_s)],
    )


def _evenness(packets: Packets, span_s: float, duration_s: float) -> float:
    sent = packets.sent(np.arange(WARMUP_S, WARMUP_S + duration_s, span_s))
    busy = sent[:, sent.any(axis=0)]
    return float((busy.min(axis=0) / busy.max(axis=0)).mean())


def _other_metrics(run: Run, duration_s: float) -> list[Panel]:
    crowded = {name: Testbed(name, 500, [{"count": 25}]).scenario(duration_s) for name in SCHEMES}
    held = {
        name: outcome.of_gateway("mean_buffer_bytes") / 1000
        for name, outcome in sweep(crowded, run.seeds(5, 20)).items()
    }
    beds = {
        "200 KB/s, 1% loss": Testbed("CBQ", 200, loss_rate=0.01),
        "10 KB/s, coarse timer": Testbed(
            "CBQ", 10, [COARSE_TIMER], loss_rate=1 / 40, is_periodic=True
        ),
    }
    every = {(n, case): replace(bed, scheme=n) for n in SCHEMES for case, bed in beds.items()}
    shares = {
        key: estimates.mean(100 * rates / (every[key].kb_per_s * MSS / PACKET_BYTES))
        for key, rates in goodputs(every, run, run.size(200, 2000)).items()
    }
    buffers = [
        Series(n, "simulated", ["25 flows"], [estimates.mean(held[n])], "bars") for n in held
    ]
    kept = [Series(n, "simulated", beds, [shares[n, c] for c in beds], "bars") for n in SCHEMES]
    return [
        Panel("", "Mean buffer (KB)", buffers, "Buffer"),
        Panel("", "Share of the class's rate (%)", kept, "Goodput under loss"),
    ]


def packet_cost(run: Run) -> Findings:
    """Table 2. The plain queue's time stands for the cost of simulating the hosts."""
    counts = [1, 10, 100, 1000]

    def microseconds(name: str, count: int) -> float:
        flows = [{"count": count, "receive_window_bytes": 8 * MSS, "min_rto_s": 10}]
        scenario = Testbed(name, 20_000, flows, 1e-4, queue_packets=10_000).scenario(1)
        began = time.thread_time()
        sent = simulate(scenario | {"warmup_s": 0}).transfers["sent_packets"].sum()
        return 1e6 * (time.thread_time() - began) / float(sent)

    # The schemes follow each other within a repeat, so that other load on the machine hits all.
    repeats = [
        [[microseconds(name, count) for name in SCHEMES] for count in counts]
        for _ in range(run.size(7, 30))
    ]
    #: By number of flows and repeat.
    times = dict(zip(SCHEMES, np.transpose(repeats), strict=True))
    relative = {name: each / times["CBQ"] for name, each in times.items() if name != "CBQ"}
    for location, name, subject in [
        ("Section 6", "PFQ", "Per-flow queuing (PFQ) by round robin"),
        ("Section 3.2.1", "TCR", "TCR"),
        ("Section 3.2.1", "PostACK", "PostACK"),
        ("Section 6", "scalable PostACK", "The scalable PostACK"),
    ]:
        pairs = combinations(relative[name], 2)
        yield Claim(
            location=f"{location}, and Table 2",
            claim=f"{subject} takes the same time for a packet, however many flows there are.",
            quantity="The largest relative change, between 1 and 1,000 flows, in the CPU time "
            "that flowfit's simulator takes for a packet, over that with one shared queue",
            measured=largest_error(estimates.mean(more / fewer) for fewer, more in pairs),
            origin="measured",
            tolerance=rule.SMALL_ERROR,
        )
    yield Claim(
        location="Section 7, on Table 2",
        claim="PFQ, TCR and PostACK need memory in proportion to the number of flows.",
        quantity="The gateway's memory for each flow, with many flows over that with few",
        tolerance=rule.SAME,
        missing_data="the memory of a gateway's own state at several numbers of flows, since the "
        "simulator reports only the packets that it holds",
    )

    def curves(values: dict[str, Floats]) -> list[Series]:
        return [Series(n, "measured", counts, map(estimates.mean, v)) for n, v in values.items()]

    yield Plot(
        "packet-cost",
        "The paper's Table 2, as the CPU time that flowfit's simulator takes for a packet on the "
        "machine that made this report. It includes the simulated senders and receivers, so each "
        "scheme is judged relative to one shared queue (CBQ). These are not the paper's programs, "
        "and a time can rise with cache misses even if the number of steps is constant.",
        [
            Panel("Flows", "CPU time (µs a packet)", curves(times), x_is_log=True),
            Panel("Flows", "Relative to CBQ", curves(relative), x_is_log=True),
        ],
    )
