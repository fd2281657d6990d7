"""Appendices B and C: the paper's model of the window and of throughput, against simulation."""

import math
from collections.abc import Generator
from itertools import combinations

import numpy as np
import polars as pl

from flowfit.analysis.studies._simulated import Floats, sweep
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.cases import largest_error, lowest
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.shaping._setup import (
    GOODPUT,
    LOSS,
    RENO,
    Testbed,
    goodputs,
)
from flowfit.collectors.simulator import simulate
from flowfit.models import shaping


def model_check(run: Run) -> Findings:
    losses, names = [0.001, 0.002, 0.005, 0.01, 0.02, 0.04], ("PFQ", "TCR")
    beds = {
        (name, is_periodic, p): Testbed(
            name, 100, [RENO], 0.1, loss_rate=p, is_periodic=is_periodic
        )
        for name in names
        for is_periodic in (False, True)
        for p in losses
    }
    rates = goodputs(beds, run, run.size(500, 2000))
    # The paper checks its model under random loss.
    factors = {
        (name, p): beds[name, False, p].model_kb_per_s() / rates[name, False, p]
        for name in names
        for p in losses
    }
    worst = "at the worst of PFQ and TCR and of random loss from 0.1% to 4%"
    yield Claim(
        location="Section 4.2 and Appendix C",
        claim="The paper's formulas for a shaped flow's throughput are close to simulation.",
        quantity=f"The formulas' relative error, {worst}",
        measured=largest_error(map(estimates.mean, factors.values())),
        tolerance=rule.SMALL_ERROR,
    )
    yield Claim(
        location="Appendix C",
        claim="The paper's formulas for a shaped flow's throughput give more than simulation does.",
        quantity=f"The formulas' goodput over the simulated one, {worst}",
        measured=lowest(map(estimates.mean, factors.values())),
        tolerance=rule.MORE,
    )
    yield Claim(
        location="Appendix C",
        claim="The factor by which those formulas overstate the throughput is the same at every "
        "loss rate.",
        quantity="The factor's largest relative change between two loss rates from 0.1% to 4%, for "
        "the worse of PFQ and TCR",
        measured=largest_error(
            estimates.ratio(factors[name, high], factors[name, low], paired=True)
            for name in names
            for low, high in combinations(losses, 2)
        ),
        tolerance=rule.SMALL_ERROR,
    )
    percents, panels = np.multiply(losses, 100), []
    for is_periodic, title in ((False, "Random loss"), (True, "Periodic loss")):
        series = []
        for name in names:
            keys = [(name, is_periodic, p) for p in losses]
            series += [
                Series(name, "simulated", percents, [estimates.mean(rates[key]) for key in keys]),
                Series(name, "model", percents, [beds[key].model_kb_per_s() for key in keys]),
            ]
        panels.append(Panel(LOSS, GOODPUT, series, title, x_is_log=True))
    yield Plot(
        "model",
        "The paper's Figure 16: one Reno flow in a class of 100 KB/s. The paper's text gives "
        "neither the round trip, which is 100 ms here, nor the range of loss rates. The model "
        "assumes periodic loss and has no timeouts, which random loss brings.",
        panels,
    )


def windows(run: Run) -> Findings:
    growth = yield from _growth(run)
    peaks = yield from _peaks(run)
    yield Plot(
        "windows",
        "The congestion window of a Reno flow behind per-flow queuing (PFQ). Without loss it grows "
        "ever more slowly once it exceeds the pipe, as in the paper's Figure 6. Under periodic "
        "loss it peaks as in the three cases of Figure 15. The dotted line is the formula that "
        "the paper prints for case 1, which the model corrects.",
        [growth, peaks],
    )


def _growth(run: Run) -> Generator[Claim, None, Panel]:
    bed = Testbed("PFQ", 200, [RENO | {"initial_ssthresh_segments": 8}], 0.06)
    rounds = np.arange(0, 501, 50)
    rows = simulate(bed.scenario(30), run.seeds(5, 20), cwnd=True).cwnd
    assert rows is not None
    # Two seconds after its start, a flow has filled the pipe.
    times_ns = 1e9 * (2 + rounds * bed.wan_rtt_s)
    simulated = np.array(
        [
            np.interp(each["time_ns"][0] + times_ns, each["time_ns"], each["cwnd_segments"])
            for each in rows.partition_by("seed")
        ]
    )
    first = round(simulated[:, 0].mean())
    modelled = [
        shaping.window_after(window_segments=first, rounds=x, pipe_segments=bed.pipe_segments)
        for x in rounds
    ]
    yield Claim(
        location="Appendix B",
        claim="Once a shaped flow's window exceeds the pipe, it grows as the square root of time, "
        "by the paper's formula g(w, x).",
        quantity=f"The formula's largest relative error over {rounds[-1]} WAN round trips, with a "
        "pipe of 8 packets",
        measured=largest_error(map(estimates.mean, (modelled / simulated).T)),
        tolerance=rule.SMALL_ERROR,
        is_mathematical=True,
    )
    series = [
        Series("PFQ", "simulated", rounds, map(estimates.mean, simulated.T), "points"),
        Series("PFQ", "model", rounds, modelled),
    ]
    return Panel("WAN round trips", "cwnd (segments)", series, "No loss, a pipe of 8")


def _peaks(run: Run) -> Generator[Claim, None, Panel]:
    pipe = 40
    fills, stays_full = shaping.case_boundaries(pipe, as_printed=True)
    #: For each loss rate, the place, the peak as printed, and the claim.
    printed = {
        1 / 300: (
            "Appendix C",
            math.sqrt(16 * 300 / 3),
            "If the loss rate p keeps the window below the pipe, it peaks at √(16 / 3p) packets.",
        ),
        fills: (
            "Appendix C, claim 1",
            pipe,
            "At the loss rate 8 / 3V², the window just reaches the pipe's V packets.",
        ),
        1 / 1200: (
            "Appendix C",
            (math.sqrt(4 + 24 * 1200 + 12 * pipe) - 2) / 3,
            "If the loss rate p lets the window peak between one and two pipes of V packets, it "
            "peaks at (√(4 + 24/p + 12V) - 2) / 3.",
        ),
        stays_full: (
            "Appendix C, claims 2 and 3",
            2 * pipe,
            "At the loss rate 2 / (3V² - V), the window peaks at twice the pipe's V packets.",
        ),
    }
    losses = sorted([1 / 100, *printed, 1 / 4000], reverse=True)
    scenarios = {
        p: Testbed("PFQ", 1000, [RENO], 0.06, loss_rate=p, is_periodic=True).scenario(90)
        | {"warmup_s": 60}
        for p in losses
    }
    peaks = {
        p: outcome.of_flows(pl.col("mean_max_cwnd_segments").mean())
        for p, outcome in sweep(scenarios, run.seeds(5, 20)).items()
    }
    for p, (location, peak, claim) in printed.items():
        yield Claim(
            location=location,
            claim=claim,
            quantity=f"The simulated peak over the formula's {peak:.3g}, with a pipe of {pipe} "
            f"packets and one in {1 / p:,.0f} lost",
            measured=estimates.mean(peaks[p] / peak),
            tolerance=rule.SAME,
            is_mathematical=True,
        )

    def model(rates: Floats, as_printed: bool) -> list[float]:
        return [
            shaping.steady_state(
                scheme="pfq", pipe_segments=pipe, loss_rate=p, as_printed=as_printed
            ).peak_window_segments
            for p in rates
        ]

    every, case_1 = np.geomspace(losses[0], losses[-1], 30), np.geomspace(losses[0], fills, 15)
    means = [estimates.mean(peaks[p]) for p in losses]
    series = [
        Series("PFQ", "simulated", np.reciprocal(losses), means, "points"),
        Series("PFQ", "model", 1 / every, model(every, as_printed=False)),
        Series("PFQ", "paper", 1 / case_1, model(case_1, as_printed=True), "line"),
    ]
    title = f"Periodic loss, a pipe of {pipe}"
    return Panel("Packets for each loss (1/p)", "Peak cwnd (segments)", series, title)
