"""Sections 5.2.2 and 5.2.4 and Appendix C: a shaped flow on a lossy WAN."""

import numpy as np

from flowfit.analysis.studies._captured import capture
from flowfit.analysis.studies._simulated import Floats, Key, Keys, sweep
from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import Claim, at_most, between, within
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.shaping._setup import GOODPUT, KB_PER_S, MSS, SCHEMES, Testbed
from flowfit.models import shaping

LOSS = "Loss in the WAN (%)"
#: ns-2's Reno, with a receiver's window that only the first slow start reaches.
RENO: Keys = {"sack": False, "min_rto_s": 1, "receive_window_bytes": 200_000}


def goodputs(beds: dict[Key, Testbed], run: Run, duration_s: float) -> dict[Key, Floats]:
    scenarios = {key: bed.scenario(duration_s) for key, bed in beds.items()}
    outcomes = sweep(scenarios, run.seeds(8, 20))
    return {key: outcome.of_flows(KB_PER_S) for key, outcome in outcomes.items()}


def wan_loss(run: Run) -> Findings:
    losses = [0.001, 0.002, 0.005, 0.01, 0.02, 0.04, 0.08]
    beds = {(name, p): Testbed(name, 200, loss_rate=p) for name in SCHEMES for p in losses}
    rates = goodputs(beds, run, run.size(200, 2000))
    reno = goodputs(
        {
            (name, p): Testbed(name, 200, [RENO], loss_rate=p)
            for name, p in beds
            if p in (0.01, 0.08)
        },
        run,
        run.size(200, 2000),
    )
    for other, p, paper, tolerance, claim in [
        ("TCR", 0.01, 1.1, between(1.05, 1.15), "At 1% loss, PostACK gains 10% over TCR."),
        ("TCR", 0.08, 1, within(0.1), "Beyond 4% loss, the schemes do not differ."),
        ("PFQ", 0.01, 1, within(0.03), "Under loss, PostACK does as well as PFQ."),
    ]:
        ours, theirs = ("PostACK", p), (other, p)
        yield Claim(
            location="Section 4.2" if other == "PFQ" else "Section 5.2.2",
            claim=claim,
            quantity=f"PostACK's goodput over {other}'s, at {p:.0%} loss",
            paper=paper,
            model=beds[ours].model_kb_per_s() / beds[theirs].model_kb_per_s(),
            measured=estimates.ratio(rates[ours], rates[theirs], paired=True),
            tolerance=tolerance,
            other_settings={"Reno": estimates.ratio(reno[ours], reno[theirs], paired=True)},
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
    edges_s, traces = np.arange(10, 30.1, 0.5), []
    for name in ("PFQ", "TCR", "PostACK"):
        flow = capture(beds[name, 0.005].scenario(25), run.seed)
        traces.append(
            Series(name, "simulated", edges_s[1:], flow.rates(edges_s) * MSS / 1000, "line")
        )
    yield Plot(
        "loss",
        "The paper's Figure 9: one flow in a class of 200 KB/s, where CBQ and PFQ are the same. "
        "After a loss, PostACK spends turns on ACKs that release no data, while PFQ's queue keeps "
        "the link busy.",
        [
            Panel(LOSS, GOODPUT, curves, x_is_log=True),
            Panel("Time (s)", GOODPUT, traces, "At 0.5% loss"),
        ],
    )


def tiny_windows(run: Run) -> Findings:
    timers = {
        "10 ms": {"timer_granularity_s": 0.01, "min_rto_s": 0.2},
        "500 ms": {"timer_granularity_s": 0.5, "min_rto_s": 1},
    }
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
    for name, tolerance, claim in [
        ("TCR", at_most(0.95), "With a window of one, TCR slows a sender that has a coarse timer."),
        ("PostACK", within(0.05), "Under PostACK, the sender's timer does not matter."),
    ]:
        slow, fast = (name, 10, coarse), (name, 10, fine)
        yield Claim(
            location="Section 5.2.4",
            claim=claim,
            quantity="Goodput with a timer of 500 ms over that with 10 ms (the model has no timer)",
            paper=1,
            model=beds[slow].model_kb_per_s() / beds[fast].model_kb_per_s(),
            measured=estimates.ratio(rates[slow], rates[fast]),
            tolerance=tolerance,
        )
    yield Claim(
        location="Section 5.2.4",
        claim="PostACK keeps the target rate under periodic loss.",
        quantity="KB/s of a 100 KB/s class at 1% loss; the paper's is the rate less the headers",
        paper=97.3,
        model=beds["PostACK", 100, fine].model_kb_per_s(),
        measured=estimates.mean(rates["PostACK", 100, fine]),
        tolerance=within(0.05),
    )
    panels = [
        Panel(
            "The sender's timer",
            GOODPUT,
            [
                Series(
                    name,
                    "simulated",
                    timers,
                    [estimates.mean(rates[name, rate, t]) for t in timers],
                    "bars",
                )
                for name in SCHEMES
            ],
            f"{rate} KB/s, losing one packet in {1 / p:.0f}",
        )
        for rate, p in classes.items()
    ]
    yield Plot(
        "tiny-windows",
        "The paper's Figure 11, with two timers in the place of its four operating systems. At "
        "10 KB/s, TCR's window is one packet, so each loss is a timeout.",
        panels,
    )


def model_check(run: Run) -> Findings:
    losses = [0.001, 0.002, 0.005, 0.01, 0.02, 0.04]
    beds = {
        (name, is_periodic, p): Testbed(
            name, 100, [RENO], 0.1, loss_rate=p, is_periodic=is_periodic
        )
        for name in ("PFQ", "TCR")
        for is_periodic in (False, True)
        for p in losses
    }
    rates = goodputs(beds, run, run.size(500, 2000))
    most, least = ("PFQ", False, 0.04), ("PFQ", False, 0.001)
    kept = beds[most].model_kb_per_s() / beds[least].model_kb_per_s()
    periodic = beds["TCR", True, 0.01]
    yield Claim(
        location="Appendix C",
        claim="The throughput model is close to the simulation.",
        quantity="TCR's KB/s at 1% random loss; the paper's is from its model",
        paper=round(periodic.model_kb_per_s(), 1),
        model=periodic.model_kb_per_s(),
        measured=estimates.mean(rates["TCR", False, 0.01]),
        tolerance=within(0.1),
        other_settings={"periodic loss": estimates.mean(rates["TCR", True, 0.01])},
    )
    yield Claim(
        location="Appendix C",
        claim="The throughput model is too high by a constant factor.",
        quantity="PFQ's goodput at 4% random loss over that at 0.1%, in which it would cancel",
        paper=round(kept, 2),
        model=kept,
        measured=estimates.ratio(rates[most], rates[least]),
        tolerance=within(0.1),
    )
    yield from _windows(run)
    percents, panels = np.multiply(losses, 100), []
    for is_periodic, title in ((False, "Random loss"), (True, "Periodic loss")):
        series = []
        for name in ("PFQ", "TCR"):
            keys = [(name, is_periodic, p) for p in losses]
            series += [
                Series(name, "simulated", percents, [estimates.mean(rates[key]) for key in keys]),
                Series(name, "model", percents, [beds[key].model_kb_per_s() for key in keys]),
            ]
        panels.append(Panel(LOSS, GOODPUT, series, title, x_is_log=True))
    yield Plot(
        "model",
        "The paper's Figure 16: Reno at 100 KB/s over a WAN of 100 ms. The model has no timeouts, "
        "which random loss brings.",
        panels,
    )


def _windows(run: Run) -> Findings:
    """Appendix B, and the window's peaks under periodic loss."""
    bed, rounds = Testbed("PFQ", 200, [RENO | {"initial_ssthresh_segments": 8}], 0.06), 500
    flow = capture(bed.scenario(30), run.seed).rounds
    first, last = np.interp([2, 2 + rounds * bed.wan_rtt_s], flow["s"], flow["cwnd_segments"])
    grown = shaping.window_after(
        window_segments=round(first), rounds=rounds, pipe_segments=bed.pipe_segments
    )
    yield Claim(
        location="Appendix B",
        claim="A window that fills the pipe grows along g(w, x).",
        quantity=f"Segments, {rounds} WAN round trips after {first:.0f}, with a pipe of 8",
        paper=grown,
        model=grown,
        measured=last,
        tolerance=within(0.03),
    )
    fills, stays_full = shaping.case_boundaries(40, as_printed=True)
    for location, p, paper, claim in [
        ("Appendix C", 1 / 300, 40, "In case 1, the window peaks at √(16 / 3p)."),
        (
            "Appendix C",
            1 / 1200,
            56.4,
            "In case 2, the window peaks at (√(4 + 24/p + 12V) - 2) / 3.",
        ),
        ("Claim 1", fills, 40, "At p = 8 / 3V², the window just fills the pipe V."),
        (
            "Claims 2 and 3",
            stays_full,
            80,
            "At p = 2 / (3V² - V), the window peaks at twice the pipe.",
        ),
    ]:
        bed = Testbed("PFQ", 1000, [RENO], 0.06, loss_rate=p, is_periodic=True)
        state = shaping.steady_state(scheme="pfq", pipe_segments=bed.pipe_segments, loss_rate=p)
        yield Claim(
            location=location,
            claim=claim,
            quantity=f"Segments, with a pipe of 40 and one packet in {1 / p:,.0f} lost",
            paper=paper,
            model=state.peak_window_segments,
            measured=estimates.mean(capture(bed.scenario(60), run.seed).max_cwnds[-5:]),
            tolerance=within(0.1),
        )
