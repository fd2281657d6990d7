"""Section 5.2.3: how three flows with different round trips share one class."""

from dataclasses import replace

import numpy as np

from flowfit.analysis.studies._simulated import Floats, sweep
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.shaping._packets import Packets
from flowfit.analysis.studies.shaping._setup import (
    RTTS_S,
    SCHEMES,
    WARMUP_S,
    WINDOW_BYTES,
    Testbed,
    three_flows,
)
from flowfit.models import shaping

UNSHAPED = "no shaping"
#: The text has another third round trip than the figure's caption.
TEXT_RTTS_S = (0.01, 0.05, 0.1)
AS_IN_THE_TEXT = "100 ms for the third flow, as in the text"
EVENNESS = "The slowest flow's goodput over the fastest's"


def _bed(name: str, rtts_s: tuple[float, ...]) -> Testbed:
    if name == UNSHAPED:
        return replace(three_flows("CBQ", rtts_s), kb_per_s=12_500)
    return three_flows(name, rtts_s)


def _evenness(rates: Floats) -> Floats:
    return np.asarray(rates.min(axis=-1) / rates.max(axis=-1))


def fairness(run: Run) -> Findings:
    scenarios = {
        (name, rtts_s): _bed(name, rtts_s).scenario(run.size(20, 120))
        for name in (UNSHAPED, *SCHEMES)
        for rtts_s in (RTTS_S, TEXT_RTTS_S)
    }
    #: A row for each seed, and a column for each flow.
    rates = {
        key: outcome.transfers.sort("seed", "flow")["goodput_bps"].to_numpy().reshape(-1, 3)
        for key, outcome in sweep(scenarios, run.seeds(5, 20)).items()
    }
    products = [
        estimates.mean(_evenness(rates[UNSHAPED, rtts_s] * rtts_s))
        for rtts_s in (RTTS_S, TEXT_RTTS_S)
    ]
    yield Claim(
        location="Section 5.2.3",
        claim="With no shaping, a flow's throughput is inversely proportional to its RTT.",
        quantity="Goodput times RTT, the least over the greatest of flows at 10, 50 and 150 ms "
        "(each is held by the same receiver's window)",
        measured=products[0],
        tolerance=rule.SAME,
        other_settings={AS_IN_THE_TEXT: products[1]},
        is_mathematical=True,
    )
    queued = shaping.shared_queue_rates_bps(
        rate_bps=8000 * 200, wan_rtts_s=RTTS_S, window_bytes=WINDOW_BYTES
    )
    for name, claim in [
        ("CBQ", "In one shared queue (CBQ), flows with different RTTs get almost the same rate."),
        ("TCR", "Under TCR, flows with different RTTs get the same rate."),
        ("PostACK", "Under PostACK, flows with different RTTs get the same rate."),
    ]:
        yield Claim(
            location="Section 5.2.3",
            claim=claim,
            quantity=f"{EVENNESS}, at RTTs of 10, 50 and 150 ms in a class of 200 KB/s",
            model=min(queued) / max(queued) if name == "CBQ" else None,
            measured=estimates.mean(_evenness(rates[name, RTTS_S])),
            tolerance=rule.SAME,
            other_settings={AS_IN_THE_TEXT: estimates.mean(_evenness(rates[name, TEXT_RTTS_S]))},
        )
    drawn = {name: each for (name, rtts_s), each in rates.items() if rtts_s == RTTS_S}
    names = [f"{name} ({estimates.jain_index(each).mean():.3f})" for name, each in drawn.items()]
    shares = np.array([100 * each / each.sum(axis=1, keepdims=True) for each in drawn.values()])
    series = [
        Series(_label(rtt_s), "simulated", names, map(estimates.mean, shares[..., n]), "bars")
        for n, rtt_s in enumerate(RTTS_S)
    ]
    yield Plot(
        "fairness",
        "The averages of the paper's Figure 10: three flows with different RTTs, in a class of "
        "200 KB/s. Jain's index is 1 if all get the same, and 1/3 if one gets everything.",
        [Panel("Scheme (Jain's index)", "Share of the goodput (%)", series)],
    )
    yield from _over_time(run)


def _label(rtt_s: float) -> str:
    return f"RTT {1000 * rtt_s:g} ms"


def _over_time(run: Run) -> Findings:
    length_s, seeds = 20, run.seeds(5, 20)

    def packets(name: str, seed: int) -> Packets:
        return Packets.of(_bed(name, RTTS_S).scenario(length_s - WARMUP_S), seed)

    def edges_s(step_s: float) -> Floats:
        return np.arange(0, length_s + step_s / 2, step_s)

    runs = [[packets(name, seed) for seed in seeds] for name in ("PostACK", "CBQ")]

    def peaks(step_s: float) -> Estimate:
        ours, theirs = ([r.sent(edges_s(step_s)).sum(axis=0).max() for r in each] for each in runs)
        return estimates.ratio(ours, theirs, paired=True)

    yield Claim(
        location="Section 5.2.3",
        claim="The senders' rate has lower peaks under PostACK than with a shared queue (CBQ).",
        quantity="The most that three flows send in one second, under PostACK over that under CBQ",
        measured=peaks(1),
        tolerance=rule.LESS,
        other_settings={"spans of 0.25 s": peaks(0.25)},
    )
    panels, edges = [], edges_s(0.5)
    for name in (UNSHAPED, "CBQ", "TCR", "PostACK"):
        sent = packets(name, seeds[0]).sent(edges)
        curves = [
            Series(_label(rtt_s), "simulated", edges[1:], each, "line")
            for rtt_s, each in zip(RTTS_S, sent, strict=True)
        ]
        panels.append(Panel("Time (s)", "Sent (KB/s)", curves, name))
    yield Plot(
        "fairness-over-time",
        "The paper's Figure 10: what each of the three flows sends in each half second of one "
        "run, measured at the senders. The flows start within the first second. Each panel has "
        "its own scale. With no shaping, only the receiver's window holds a flow back.",
        panels,
    )
