"""Sections 3.1 and 5.2.1: the buffer that each scheme needs, and the delay that it adds."""

import numpy as np
import polars as pl

from flowfit.analysis.studies._simulated import Floats, Outcome, sweep
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.cases import highest
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.shaping._setup import (
    GOODPUT,
    KB_PER_S,
    MSS,
    PACKET_BYTES,
    SCHEMES,
    WARMUP_S,
    WINDOW_BYTES,
    Testbed,
    data_wait_ms,
)
from flowfit.models import pftk, shaping

RESENT_PERCENT = 100 * pl.col("retransmitted_segments").sum() / pl.col("sent_packets").sum()
CLASS_KB_PER_S, FULL_KB_PER_S = 500, 480
COUNTS = (5, 25)
#: No run fills a buffer of this many packets.
AMPLE = 1000


def buffer(run: Run) -> Findings:
    sizes, many = [1, 2, 3, 5, 7, 9, 12, 15, 20, 25, 30, 35, 40, 50, 100], COUNTS[-1]
    beds = {
        (name, count, size): Testbed(name, CLASS_KB_PER_S, [{"count": count}], queue_packets=size)
        for name in SCHEMES
        for count in COUNTS
        for size in [*sizes, AMPLE]
    }
    scenarios = {key: bed.scenario(run.size(30, 120)) for key, bed in beds.items()}
    outcomes = sweep(scenarios, run.seeds(5, 20))
    rates = {key: outcome.of_flows(KB_PER_S) for key, outcome in outcomes.items()}
    resent = {key: outcome.of_flows(RESENT_PERCENT) for key, outcome in outcomes.items()}
    yield from _savings({name: outcomes[name, many, AMPLE] for name in SCHEMES})
    yield Claim(
        location="Section 5.2.1",
        claim="Because of the TCP/IP headers, a class of 500 KB/s gives 480 KB/s of goodput.",
        quantity="KB/s of 25 flows under CBQ with an ample buffer (the paper misprints it as kbps)",
        model=beds["CBQ", many, AMPLE].model_kb_per_s(),
        measured=estimates.mean(rates["CBQ", many, AMPLE]),
        tolerance=rule.measured(FULL_KB_PER_S),
        is_mathematical=True,
    )

    def needed(name: str, count: int) -> Estimate:
        enough = [np.where(rates[name, count, n] >= FULL_KB_PER_S, n, AMPLE) for n in sizes]
        return estimates.mean(np.min(enough, axis=0))

    smallest = "The smallest buffer tried, in packets, that gives 480 KB/s"
    yield Claim(
        location="Section 5.2.1",
        claim="With one shared queue (CBQ), 25 flows need a buffer of 35 packets to get the full "
        "goodput of a 500 KB/s class.",
        quantity=smallest,
        measured=needed("CBQ", many),
        tolerance=rule.measured(35),
    )
    for location, name, subject in [
        ("Section 5.2.1", "TCR", "TCR"),
        ("Section 5.2.1", "PostACK", "PostACK"),
        ("Sections 5.2.1 and 6", "scalable PostACK", "The scalable PostACK, like the plain one,"),
    ]:
        yield Claim(
            location=location,
            claim=f"{subject} needs a buffer of under 10 packets to get the full goodput of a "
            "500 KB/s class.",
            quantity=f"{smallest}, for the worse of 5 and 25 flows",
            measured=highest(needed(name, count) for count in COUNTS),
            tolerance=rule.stated(high=10),
        )
    yield Claim(
        location="Section 5.2.1",
        claim="With a shared queue of one packet (CBQ), 25 flows retransmit 22% of their packets.",
        quantity="Percent retransmitted (the model is the loss rate at which Padhye et al.'s "
        "formula gives each flow its share)",
        model=100 * _loss_rate_at_a_fair_share(many),
        measured=estimates.mean(resent["CBQ", many, 1]),
        tolerance=rule.share(22, 100),
    )

    def panel(
        label: str, values: dict[tuple[str, int, int], Floats], stated: Series, count: int
    ) -> Panel:
        series = [
            Series(
                name, "simulated", sizes, [estimates.mean(values[name, count, n]) for n in sizes]
            )
            for name in SCHEMES
        ]
        series += [stated] * (count == many)
        return Panel("Buffer (packets)", label, series, f"{count} flows", x_is_log=True)

    rows = [
        (GOODPUT, rates, Series("CBQ", "paper", [35], [FULL_KB_PER_S])),
        ("Retransmitted (%)", resent, Series("CBQ", "paper", [1], [22])),
    ]
    yield Plot(
        "buffer",
        "The paper's Figure 8: the goodput and the retransmissions of a 500 KB/s class, by the "
        "number of data packets that the gateway can hold. The open circles are the two values "
        "that the paper's text states.",
        [panel(*row, count) for row in rows for count in COUNTS],
    )


def _savings(outcomes: dict[str, Outcome]) -> Findings:
    """Of runs with 25 flows and an ample buffer."""
    pipe = Testbed("PFQ", CLASS_KB_PER_S).pipe_segments / COUNTS[-1]
    schemes: list[shaping.Scheme] = ["postack", "pfq"]
    acks, data = (
        shaping.buffer_bytes(scheme=scheme, pipe_segments=pipe, window_segments=WINDOW_BYTES / MSS)
        for scheme in schemes
    )
    yield Claim(
        location="Section 3.1",
        claim="Holding a 64-byte ACK in place of a 1,500-byte data packet saves 96% of the buffer.",
        quantity="Percent of the bytes saved",
        model=100 * (1 - acks / data),
        judged="model",
        tolerance=rule.calculated(96),
        is_mathematical=True,
    )
    held = {name: outcome.of_gateway("mean_buffer_bytes") for name, outcome in outcomes.items()}
    saved = {name: estimates.mean(100 * (1 - held[name] / held["PFQ"])) for name in held}
    yield Claim(
        location="Sections 3.1 and 6",
        claim="A gateway that queues ACKs (PostACK) needs up to 96% less buffer than one that "
        "queues each flow's data (PFQ).",
        quantity="Percent of PFQ's mean buffer saved, with 25 flows (an ACK counts as 40 bytes)",
        model=100 * (1 - acks / data),
        measured=saved["PostACK"],
        tolerance=rule.share(96, 100),
        other_settings={"the scalable PostACK": saved["scalable PostACK"]},
    )


def _loss_rate_at_a_fair_share(flows: int) -> float:
    path = {"mss_bytes": PACKET_BYTES, "rtt_s": 0.05, "rto_s": 0.2}
    share_bps = 8000 * CLASS_KB_PER_S / flows
    losses = np.linspace(0.01, 0.5, 491)
    return float(
        min(losses, key=lambda p: abs(pftk.throughput_bps(**path, loss_rate=p) - share_bps))
    )


def latency(run: Run) -> Findings:
    duration_s, opens_s = run.size(20, 120), WARMUP_S + 10
    newcomer = {"start_s": opens_s, "start_spread_s": 0, "size_bytes": MSS}
    beds = {
        (name, count): Testbed(name, CLASS_KB_PER_S, [{"count": count}, newcomer])
        for name in SCHEMES
        for count in COUNTS
    }
    outcomes = sweep({key: bed.scenario(duration_s) for key, bed in beds.items()}, run.seeds(5, 20))
    waits = {key: data_wait_ms(outcome, duration_s) for key, outcome in outcomes.items()}
    handshake_ms = 1000 * (pl.col("start_s").sort_by("flow").last() - opens_s)
    handshakes = {key: outcome.of_flows(handshake_ms) for key, outcome in outcomes.items()}
    for values, tolerance, quantity, claim in [
        (
            waits,
            rule.MUCH_LESS,
            "A data packet's mean wait",
            "Data packets wait only briefly at a gateway that queues ACKs (PostACK), and long in "
            "a shared queue (CBQ).",
        ),
        (
            handshakes,
            rule.LESS,
            "The handshake's time",
            "A new connection opens faster through a busy class with PostACK than with a shared "
            "queue (CBQ).",
        ),
    ]:
        ratios = (estimates.ratio(values["PostACK", n], values["CBQ", n]) for n in COUNTS)
        yield Claim(
            location="Section 3.1",
            claim=claim,
            quantity=f"{quantity} under PostACK over that under CBQ, for the worse of 5 and 25 "
            "bulk flows",
            measured=highest(ratios),
            tolerance=tolerance,
        )

    def panel(title: str, values: dict[tuple[str, int], Floats]) -> Panel:
        places = [f"{count} bulk flows" for count in COUNTS]
        series = [
            Series(
                name, "simulated", places, [estimates.mean(values[name, n]) for n in COUNTS], "bars"
            )
            for name in SCHEMES
        ]
        return Panel("", "Time (ms)", series, title)

    yield Plot(
        "latency",
        "The delays that the paper's section 3.1 describes without measuring them. Bulk flows fill "
        "a class of 500 KB/s with an ample buffer, and then a new connection opens. On an empty "
        "path its handshake would take 50 ms.",
        [panel("A data packet's wait", waits), panel("A new handshake", handshakes)],
    )
