"""Sections 1, 5.2.1, 5.2.3 and 6: many flows in a class, and classes on a link."""

import time

import numpy as np
import polars as pl

from flowfit.analysis.studies._simulated import HEADER_BYTES, Floats, Keys, Outcome, link, sweep
from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import Claim, at_least, at_most, within
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.shaping._setup import (
    GOODPUT,
    KB_PER_S,
    LINUX_2_2,
    MSS,
    PACKET_BYTES,
    SCHEMES,
    WINDOW_BYTES,
    Testbed,
)
from flowfit.base import units
from flowfit.collectors.simulator import simulate
from flowfit.models import pftk, shaping

RESENT_PERCENT = 100 * pl.col("retransmitted_segments").sum() / pl.col("sent_packets").sum()


def buffer(run: Run) -> Findings:
    sizes, counts, unlimited = [1, 2, 5, 10, 20, 35, 50], [5, 25], 1000
    beds = {
        (name, count, size): Testbed(name, 500, [{"count": count}], queue_packets=size)
        for name in SCHEMES
        for count in counts
        for size in [*sizes, unlimited]
    }
    scenarios = {key: bed.scenario(run.size(30, 120)) for key, bed in beds.items()}
    outcomes = sweep(scenarios, run.seeds(5, 20))
    rates = {key: outcome.of_flows(KB_PER_S) for key, outcome in outcomes.items()}
    resent = {key: outcome.of_flows(RESENT_PERCENT) for key, outcome in outcomes.items()}
    pipe = beds["PFQ", 25, unlimited].pipe_segments / 25
    schemes: list[shaping.Scheme] = ["postack", "pfq"]
    acks, data = (
        shaping.buffer_bytes(scheme=scheme, pipe_segments=pipe, window_segments=WINDOW_BYTES / MSS)
        for scheme in schemes
    )
    held = [outcomes[n, 25, unlimited].of_gateway("mean_buffer_bytes") for n in ("PostACK", "PFQ")]
    yield Claim(
        location="Section 3.1",
        claim="PostACK needs up to 96% less buffer than queuing the data.",
        quantity="Percent of PFQ's bytes saved, with 25 flows",
        paper=96,
        model=100 * (1 - acks / data),
        measured=estimates.mean(100 * (1 - held[0] / held[1])),
        tolerance=within(0.03),
    )
    for name, size, tolerance, claim in [
        ("TCR", 10, within(0.02), "TCR gets a 500 KB/s class its full 480 KB/s with 10 packets."),
        ("PostACK", 10, within(0.02), "PostACK gets the class its full rate with 10 packets."),
        ("CBQ", 10, at_most(470), "CBQ needs 35 packets to get the class its full rate."),
    ]:
        yield Claim(
            location="Section 5.2.1",
            claim=claim,
            quantity=f"KB/s of 25 flows, with a buffer of {size} packets (the model has no limit)",
            paper=480,
            model=beds[name, 25, size].model_kb_per_s(),
            measured=estimates.mean(rates[name, 25, size]),
            tolerance=tolerance,
        )
    # The loss rate that holds each flow to its share.
    path = {"mss_bytes": PACKET_BYTES, "rtt_s": 0.05, "rto_s": 0.2}
    share = min(
        np.linspace(0.01, 0.5, 491),
        key=lambda p: abs(25 * pftk.throughput_bps(**path, loss_rate=p) - 500 * 8000),
    )
    yield Claim(
        location="Section 5.2.1",
        claim="With a buffer of one packet, CBQ makes 25 flows resend 22% of their packets.",
        quantity="Percent resent (the model is Padhye et al.'s)",
        paper=22,
        model=100 * share,
        measured=estimates.mean(resent["CBQ", 25, 1]),
        tolerance=within(0.25),
    )

    def panel(label: str, values: dict[tuple[str, int, int], Floats], count: int) -> Panel:
        series = [
            Series(
                name, "simulated", sizes, [estimates.mean(values[name, count, n]) for n in sizes]
            )
            for name in SCHEMES
        ]
        return Panel("Buffer (packets)", label, series, f"{count} flows", x_is_log=True)

    yield Plot(
        "buffer",
        "The paper's Figure 8: a class of 500 KB/s. TCR and PostACK avoid overflows with a few "
        "packets. The scalable PostACK needs one for each flow.",
        [panel(*each, n) for each in [(GOODPUT, rates), ("Resent (%)", resent)] for n in counts],
    )


def fairness(run: Run) -> Findings:
    rtts_s = [0.01, 0.05, 0.15]
    flows = [{"receiver_delay_s": (rtt_s - rtts_s[0]) / 2} for rtt_s in rtts_s]
    beds = {name: Testbed(name, 200, flows, rtts_s[0]) for name in SCHEMES}
    beds["no shaping"] = Testbed("CBQ", 12_500, flows, rtts_s[0])
    scenarios = {name: bed.scenario(run.size(20, 120)) for name, bed in beds.items()}
    rates = {
        name: np.array([_goodput_of(outcome, flow) for flow in range(len(flows))]).T
        for name, outcome in sweep(scenarios, run.seeds(5, 20)).items()
    }
    indices = {name: estimates.mean(estimates.jain_index(each)) for name, each in rates.items()}
    unshaped, queued = (
        shaping.shared_queue_rates_bps(
            rate_bps=8000 * beds[name].kb_per_s, wan_rtts_s=rtts_s, window_bytes=WINDOW_BYTES
        )
        for name in ("no shaping", "CBQ")
    )
    yield Claim(
        location="Section 5.2.3",
        claim="With no shaping, a flow's throughput is inversely proportional to its RTT.",
        quantity="Goodput at 10 ms over that at 150 ms",
        paper=15,
        model=unshaped[0] / unshaped[-1],
        measured=estimates.ratio(
            rates["no shaping"][:, 0], rates["no shaping"][:, -1], paired=True
        ),
        tolerance=within(0.1),
    )
    paced = [Testbed("PostACK", 200 / 3, wan_rtt_s=rtt_s).model_kb_per_s() for rtt_s in rtts_s]
    for name, model, tolerance, claim in [
        ("CBQ", queued, at_least(0.95), "A shared queue's delay makes the flows almost fair."),
        ("TCR", paced, at_least(0.999), "TCR makes flows with different RTTs fair."),
        ("PostACK", paced, at_least(0.999), "PostACK makes flows with different RTTs fair."),
    ]:
        yield Claim(
            location="Section 5.2.3",
            claim=claim,
            quantity="Jain's index of three flows, at RTTs of 10, 50 and 150 ms",
            paper=1,
            model=estimates.jain_index(model),
            measured=indices[name],
            tolerance=tolerance,
        )
    names = [f"{name} {index.value:.3f}" for name, index in indices.items()]
    shares = np.array([100 * each / each.sum(axis=1, keepdims=True) for each in rates.values()])
    series = [
        Series(
            f"{1000 * rtt_s:g} ms", "simulated", names, map(estimates.mean, shares[..., n]), "bars"
        )
        for n, rtt_s in enumerate(rtts_s)
    ]
    yield Plot(
        "fairness",
        "The paper's Figure 10: three flows with different RTTs, in a class of 200 KB/s.",
        [Panel("Scheme, and Jain's index", "Share of the goodput (%)", series)],
    )


def _goodput_of(outcome: Outcome, flow: int) -> Floats:
    return outcome.of_flows(pl.col("goodput_bps").filter(pl.col("flow") == flow).sum())


def borrowing(run: Run) -> Findings:
    link_bps, ftp_bps, call_bps, phase_s = 125_000, 35_000, 30_000, run.size(300, 1500)
    calls = [0, 1, 2, 3, 2]

    def scenario(scheme: str) -> Keys:
        ftp = {"name": "ftp", "rate_bps": ftp_bps, "borrow": True, "scheme": scheme}
        voice = {"name": "voice", "rate_bps": link_bps - ftp_bps}
        call = {
            "kind": "constant",
            "rate_bps": call_bps,
            "packet_bytes": 100,
            "gateway_class": "voice",
        }
        # Small packets and windows, as on a link this slow.
        flow = LINUX_2_2 | {"mss": 536, "receive_window_bytes": 4288, "gateway_class": "ftp"}
        return {
            "duration_s": len(calls) * phase_s,
            "seed": run.seed,
            "forward": [
                {"gateway": {"rate_bps": link_bps, "classes": [ftp, voice]}},
                link(None, 0.025),
            ],
            "flows": [flow | {"count": 3}, flow | {"start_s": 4 * phase_s}],
            "cross_traffic": [
                call | {"start_s": phase_s},
                call | {"start_s": 2 * phase_s},
                call | {"start_s": 3 * phase_s, "stop_s": 4 * phase_s},
            ],
        }

    windows = simulate(map(scenario, SCHEMES.values()), cwnd=True).cwnd
    assert windows is not None
    # The middle of each phase is every other span between these.
    edges_s = phase_s * np.add.outer(range(len(calls)), [0.2, 0.95]).ravel()
    rates = {}
    for case, name in enumerate(SCHEMES):
        rows = windows.filter(case=case).with_columns(
            s=(pl.col("time_ns") - pl.min("time_ns")) / 1e9
        )
        acked = [
            np.interp(edges_s, each["s"], each["acked_bytes"]) for each in rows.partition_by("flow")
        ]
        rates[name] = (
            (np.diff(acked) / np.diff(edges_s))[:, ::2] * 8e-3 * (536 + HEADER_BYTES) / 536
        )
    left = [(link_bps - count * call_bps) / 1000 for count in calls]
    for phase, flows, paper, claim in [
        (0, 3, 41.7, "With no call, three FTP flows borrow the whole 125 kbit/s link."),
        (3, 3, 11.6, "With three calls, each FTP flow is left with 11.6 kbit/s."),
        (4, 4, 16.25, "When a call ends, four FTP flows share 65 kbit/s."),
    ]:
        yield Claim(
            location="Section 1",
            claim=claim,
            quantity="kbit/s of the slowest flow, under the scalable PostACK",
            paper=paper,
            model=left[phase] / flows,
            measured=rates["scalable PostACK"][:flows, phase].min(),
            tolerance=within(0.03),
        )
    yield Claim(
        location="Section 6",
        claim="A timer that paces ACKs holds the class to its own rate, though it could borrow.",
        quantity="kbit/s of the FTP class with no call, under PostACK",
        paper=35,
        model=ftp_bps / 1000,
        measured=rates["PostACK"][:, 0].sum(),
        tolerance=within(0.03),
    )
    phases = [units.count(count, "call") for count in calls[:-1]] + ["2 calls, and a 4th FTP flow"]
    series = [
        Series(name, "simulated", phases, each.sum(axis=0), "bars") for name, each in rates.items()
    ]
    yield Plot(
        "borrowing",
        "The example of the paper's section 1: FTP has 35 kbit/s of a 125 kbit/s link, and may "
        "borrow what calls of 30 kbit/s leave. The two schemes that pace ACKs by a timer cannot.",
        [
            Panel(
                "Phase",
                "FTP class (kbit/s)",
                [*series, Series("what is left", "model", phases, left, "bars")],
            )
        ],
    )


def packet_cost(run: Run) -> Findings:
    counts, names = [1, 10, 100, 1000], ["CBQ", "scalable PostACK"]

    def microseconds(name: str, count: int) -> float:
        flows = [{"count": count, "receive_window_bytes": 8 * MSS, "min_rto_s": 10}]
        scenario = Testbed(name, 20_000, flows, 1e-4, queue_packets=10_000).scenario(1)
        began = time.thread_time()
        sent = simulate(scenario | {"warmup_s": 0}).transfers["sent_packets"].sum()
        return 1e6 * (time.thread_time() - began) / float(sent)

    repeats = range(run.size(7, 30))
    times = np.array([[[microseconds(name, n) for n in counts] for name in names] for _ in repeats])
    # Other work on the machine can only add to a time.
    plain, scalable = times.min(axis=0)
    yield Claim(
        location="Section 6",
        claim="The scalable PostACK takes constant time for a packet.",
        quantity="CPU time relative to plain CBQ, with 1,000 flows over that with 10",
        paper=1,
        model=None,
        measured=(scalable[-1] / plain[-1]) / (scalable[1] / plain[1]),
        origin="measured",
        tolerance=at_most(2),
    )
    yield Claim(
        location="Section 6",
        claim="The scalable PostACK reaches 750 Mbit/s.",
        quantity="Mbit/s that one core simulates, with 1,000 flows and their senders and receivers",
        paper=750,
        model=None,
        measured=8 * PACKET_BYTES / scalable[-1],
        origin="measured",
        tolerance=at_least(750),
    )
    series = [
        Series(name, "measured", counts, each)
        for name, each in zip(names, (plain, scalable), strict=True)
    ]
    yield Plot(
        "packet-cost",
        "The least CPU time of the whole simulation for a packet, on the machine that made this "
        "report. The gap between the two curves is what the scalable PostACK adds.",
        [Panel("Flows", "CPU time (µs a packet)", series, x_is_log=True)],
    )
