"""Sections 3.4, 5.1 and 5.2: the path with background sessions, faster links or more mixes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.cases import (
    furthest_from_1,
    highest,
    lowest,
    under_settings,
)
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.mix._setup import (
    PAPER_RATE,
    PAPER_WINDOW,
    PRINTED,
    RATE,
    SHORT,
    STATED,
    WINDOW,
    Network,
    Sample,
    at_each_rtt,
)
from flowfit.models import mix

RTT = "RTT (ms)"


class _Sweep:
    """One property of the network at several values, for each RTT."""

    def __init__(self, run: Run, changes: Mapping[int, dict[str, Any]], duration_s: float) -> None:
        self.networks = {
            name: {x: replace(network, **change) for x, change in changes.items()}
            for name, network in at_each_rtt().items()
        }
        self.samples = {
            name: {x: network.sample(run, duration_s) for x, network in row.items()}
            for name, row in self.networks.items()
        }

    def judged(self, value: Callable[[dict[int, Sample]], Estimate]) -> dict[str, Any]:
        return under_settings({name: value(row) for name, row in self.samples.items()})

    def simulated(self, value: Callable[[Sample], Estimate]) -> list[Series]:
        return [
            Series(name, "simulated", row, map(value, row.values()))
            for name, row in self.samples.items()
        ]

    def modelled(self, value: Callable[[Network], float | None]) -> list[Series]:
        return [
            Series(name, "model", row, map(value, row.values()))
            for name, row in self.networks.items()
        ]


def _windows_over(usual: int, row: dict[int, Sample]) -> Iterable[Estimate]:
    return (estimates.ratio(s.windows, row[usual].windows) for x, s in row.items() if x != usual)


def background_sessions(run: Run) -> Findings:
    counts = [0, 1, 2, 5, 10, 20, 40, 80]
    found = _Sweep(run, {count: {"background_sessions": count} for count in counts}, 80)
    few = 10
    yield Claim(
        location="Section 5.1",
        claim="Background TCP sessions cause no congestion, since all links have the same rate.",
        quantity=f"RTT with {few} background sessions on the same links, over that with none",
        tolerance=rule.SAME,
        **under_settings(
            {
                f"{count} sessions and {name}": estimates.ratio(row[count].rtts_ms, row[0].rtts_ms)
                for count in (few, counts[-1])
                for name, row in found.samples.items()
            }
        ),
    )
    label, ends = "Background sessions", [counts[0], counts[-1]]
    windows = found.simulated(lambda sample: sample.window)
    windows.append(Series(STATED, "paper", ends, [PAPER_WINDOW] * 2, "line"))
    rates = found.simulated(lambda sample: sample.rate)
    rates.append(Series(STATED, "paper", ends, [PAPER_RATE] * 2, "line"))
    yield Plot(
        "background-sessions",
        "The network of the paper's Figure 3, with other Reno sessions on the same links and "
        "through the same mix. The paper does not say how many it had. They change little until "
        "together they fill the link. A queue then builds up, and each gets its share of the rate. "
        "About 80 would explain the throughput that the paper states, but it reports no congestion "
        "and the same throughput on faster links.",
        [
            Panel(label, WINDOW, windows),
            Panel(label, RTT, found.simulated(lambda sample: estimates.mean(sample.rtts_ms))),
            Panel(label, RATE, rates),
        ],
    )


def bandwidth(run: Run) -> Findings:
    megabits, usual = [2, 5, 10, 20, 50, 100, 1000], 10
    faster = [rate for rate in megabits if rate > usual]
    found = _Sweep(run, {rate: {"rate_bps": 1e6 * rate} for rate in megabits}, 600)
    short = found.networks[SHORT]
    yield Claim(
        location="Section 3.4",
        claim="Behind a mix, a faster link does not raise the throughput, even at 1 Gbit/s.",
        quantity="The highest throughput at 20 Mbit/s to 1 Gbit/s, over that at 10 Mbit/s",
        model=max(short[rate].printed_rate() for rate in faster) / short[usual].printed_rate(),
        tolerance=rule.LITTLE_MORE,
        **found.judged(
            lambda row: highest(estimates.ratio(row[x].rates, row[usual].rates) for x in faster)
        ),
    )
    yield Claim(
        location="Section 5.2",
        claim="Behind a mix, the congestion window's peaks do not depend on the link's rate.",
        quantity="Mean peak of cwnd over that at 10 Mbit/s, at the rate from 2 Mbit/s to 1 Gbit/s "
        "where they differ most",
        tolerance=rule.SAME,
        **found.judged(lambda row: furthest_from_1(_windows_over(usual, row))),
    )
    label = "Link rate (Mbit/s)"
    rates = found.simulated(lambda sample: sample.rate)
    rates += found.modelled(lambda network: network.ours().packets_per_s)
    windows = found.simulated(lambda sample: sample.window)
    windows += found.modelled(lambda network: network.ours().mean_max_cwnd)
    yield Plot(
        "bandwidth",
        "Behind a mix a faster link does not help, as in the paper's Figure 8. A slow one spaces "
        "the packets out, so that fewer overtake each other. The dashed lines are flowfit's model.",
        [
            Panel(label, y_label, [*series, Series(None, "paper", [usual], [y])], x_is_log=True)
            for y_label, series, y in [(RATE, rates, PAPER_RATE), (WINDOW, windows, PAPER_WINDOW)]
        ],
    )


def many_mixes(run: Run) -> Findings:
    counts = range(1, 9)
    found = _Sweep(run, {count: {"mixes": count} for count in counts}, 1200)
    yield Claim(
        location="Section 5.2",
        claim="More mixes on the path do not shrink the congestion window.",
        quantity="The lowest mean peak of cwnd with 2 to 8 mixes, over that with one",
        tolerance=rule.NO_LESS,
        **found.judged(lambda row: lowest(_windows_over(1, row))),
    )
    yield Claim(
        location="Section 5.2",
        claim="More mixes on the path change the congestion window only a little.",
        quantity="Mean peak of cwnd over that with one mix, for the number from 2 to 8 where they "
        "differ most",
        tolerance=rule.SAME,
        **found.judged(lambda row: furthest_from_1(_windows_over(1, row))),
    )

    def steepening(row: dict[int, Sample]) -> Estimate:
        first, middle, last = (row[count].rtts_ms for count in (1, 4, 7))
        return estimates.ratio(last - middle, middle - first, paired=True)

    yield Claim(
        location="Section 5.2",
        claim="The RTT grows linearly with the number of mixes.",
        quantity="Its growth from 4 mixes to 7, over that from 1 to 4. Each adds the same link",
        tolerance=rule.SAME,
        is_mathematical=True,
        **found.judged(steepening),
    )
    over_formula = {
        name: [
            found.samples[name][count].rates / network.printed_rate(mix.STATED_MEAN_MAX_CWND)
            for count, network in row.items()
        ]
        for name, row in found.networks.items()
    }
    yield Claim(
        location="Section 5.2",
        claim="The paper's formula, with a mean peak window of 8.27 segments, bounds the "
        "throughput through several mixes from above.",
        quantity="Throughput over that of equation 14, at its highest for 1 to 8 mixes",
        tolerance=rule.NO_MORE,
        **under_settings({k: highest(map(estimates.mean, row)) for k, row in over_formula.items()}),
    )
    yield Claim(
        location="Section 5.2",
        claim="With more mixes, the throughput falls in inverse proportion to the RTT.",
        quantity="Throughput over that of equation 14, relative to the same with one mix, for the "
        "number from 2 to 8 where they differ most",
        tolerance=rule.SAME,
        **under_settings(
            {
                name: furthest_from_1(estimates.ratio(each, first) for each in others)
                for name, (first, *others) in over_formula.items()
            }
        ),
    )
    windows = found.simulated(lambda sample: sample.window)
    windows.append(Series(PRINTED, "model", counts, [mix.STATED_MEAN_MAX_CWND for _ in counts]))
    windows.append(Series(None, "paper", [1], [PAPER_WINDOW]))
    rtts = found.simulated(lambda sample: estimates.mean(sample.rtts_ms))
    rtts += found.modelled(lambda network: 1000 * network.round_trip()[0])
    rates = found.simulated(lambda sample: sample.rate)
    rates += found.modelled(lambda network: network.printed_rate(mix.STATED_MEAN_MAX_CWND))
    rates.append(Series(None, "paper", [1], [PAPER_RATE]))
    label = "Mixes"
    yield Plot(
        "many-mixes",
        "Each further mix adds a link, so the RTT rises and the throughput falls, although the "
        "congestion window does not. These are the paper's Figures 9 to 11. The legend gives the "
        "RTT with one mix. The dashed lines are the paper's model, with its mean peak of 8.27.",
        [Panel(label, WINDOW, windows), Panel(label, RTT, rtts), Panel(label, RATE, rates)],
    )
