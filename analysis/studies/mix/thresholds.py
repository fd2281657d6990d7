"""Sections 4.1, 5.3 and 5.4: a higher dupthresh, behind both kinds of mix."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

from flowfit.analysis.studies._captured import capture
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
    HOPS_S,
    LONG,
    PAPER_RATE,
    PAPER_WINDOW,
    PRINTED,
    RATE,
    SHORT,
    WINDOW,
    Network,
    Sample,
    at_each_rtt,
    seeds,
)
from flowfit.models import mix

DUPTHRESH = "dupthresh"
#: The highest is the highest that the paper names.
THRESHOLDS = [3, 6, 12, 24, 48, 96, 192]
PAPER_RATE_AT_192 = 2440.9
FLUSHES_S = {"a flush every 50 ms": 0.05, "a flush every 20 ms": 0.02}
WITH_PEAKS = "from 3 to 192 at which cwnd has peaks"
LONE_MARKS = "Marks off a curve are lower bounds, since some runs ended before cwnd peaked."

#: The samples of one path, by dupthresh.
Row = dict[int, Sample]


def dupthresh(run: Run) -> Findings:
    stop_and_go = {name: _row(run, network) for name, network in at_each_rtt().items()}
    timed = {
        (name, flush): _row(run, network)
        for flush, interval_s in FLUSHES_S.items()
        for name, network in at_each_rtt(mix={"kind": "timed", "interval_s": interval_s}).items()
    }
    yield from _theorems()
    yield from _stop_and_go_claims(stop_and_go)
    yield _stop_and_go_plot(run, stop_and_go)
    yield from _timed_claims(timed, stop_and_go)
    yield _timed_plot(timed, stop_and_go)


def _row(run: Run, network: Network, thresholds: Iterable[int] = THRESHOLDS) -> Row:
    def sample(each: Network) -> Sample:
        # A cwnd that no longer peaks on a full link only grows, which a minute is enough to show.
        first = each.sample(run, 10, warmup_s=10)
        if not first.peaks.any() and each.is_full(first.rates).all():
            return each.sample(run, 10, warmup_s=50)
        duration_s = 400 if each.hop_s == HOPS_S[LONG] else 150
        return each.sample(run, duration_s, warmup_s=duration_s / 3)

    return {d: sample(replace(network, dupthresh=d)) for d in thresholds}


def _worst_over_model(row: Row) -> Estimate:
    return furthest_from_1(
        sample.window_over(mix.mean_max_cwnd(d)) for d, sample in row.items() if sample.has_peaks
    )


def _highest_over_bound(*rows: Row) -> Estimate:
    return highest(
        sample.window_over(mix.mean_max_cwnd_bound(d)) for row in rows for d, sample in row.items()
    )


def _theorems() -> Findings:
    every = range(THRESHOLDS[0], THRESHOLDS[-1] + 1)
    means = [mix.mean_max_cwnd(d) for d in every]
    yield Claim(
        location="Theorem 2",
        claim="In the paper's model, the mean peak of the congestion window stays below the "
        "paper's bound at any duplicate-ACK threshold (dupthresh).",
        quantity="Equation 17 over equation 18, at its highest for dupthresh 3 to 192",
        model=max(mean / mix.mean_max_cwnd_bound(d) for d, mean in zip(every, means, strict=True)),
        judged="model",
        tolerance=rule.NO_MORE,
        is_mathematical=True,
    )
    yield Claim(
        location="Theorem 3",
        claim="In the paper's model, a higher duplicate-ACK threshold (dupthresh) always gives a "
        "larger congestion window.",
        quantity="The least factor by which equation 15 grows with a step of dupthresh, from 3 to "
        "192",
        model=min(after / before for before, after in pairwise(means)),
        judged="model",
        tolerance=rule.MORE,
        is_mathematical=True,
    )


def _stop_and_go_claims(rows: dict[str, Row]) -> Findings:
    def least_gain(row: Row) -> Estimate:
        return lowest(
            estimates.ratio(after.rates, before.rates)
            for before, after in pairwise(row.values())
            if not Network().is_full(before.rates).any()
        )

    yield Claim(
        location="Section 5.3",
        claim="Behind a mix, a higher duplicate-ACK threshold (dupthresh) gives more throughput, "
        "until the link is full.",
        quantity="The least factor by which a doubling of dupthresh raises the throughput",
        tolerance=rule.MORE,
        **under_settings({name: least_gain(row) for name, row in rows.items()}),
    )
    yield Claim(
        location="Section 5.3",
        claim="Behind a stop-and-go mix, the paper's model matches the congestion window's peaks "
        "reasonably well as the duplicate-ACK threshold (dupthresh) grows.",
        quantity=f"Mean peak of cwnd over the model's, at the worst dupthresh {WITH_PEAKS}",
        tolerance=rule.SAME,
        **under_settings({name: _worst_over_model(row) for name, row in rows.items()}),
    )
    yield Claim(
        location="Section 5.3",
        claim="Behind a mix, a duplicate-ACK threshold (dupthresh) of 192 restores the link's "
        "rate, with 2,440.9 packets a second.",
        quantity="Packets a second",
        model=Network(192).printed_rate(),
        tolerance=rule.measured(PAPER_RATE_AT_192),
        **under_settings({name: row[192].rate for name, row in rows.items()}),
    )


def _timed_claims(timed: dict[tuple[str, str], Row], stop_and_go: dict[str, Row]) -> Findings:
    def each_setting(value: Callable[[Row, Row], Estimate]) -> dict[str, Estimate]:
        return {
            f"{name} and {flush}": value(row, stop_and_go[name])
            for (name, flush), row in timed.items()
        }

    def steeper(*rows: Row) -> Estimate:
        above, below = (row[24].windows - row[3].windows for row in rows)
        return estimates.ratio(above, below)

    yield Claim(
        location="Theorem 2 and section 5.4",
        claim="Behind any mix that reorders at random, the mean peak of the congestion window "
        "stays below the paper's bound at any duplicate-ACK threshold (dupthresh).",
        quantity="Mean peak of cwnd over the bound, at its highest for a stop-and-go or a timed "
        "mix and dupthresh 3 to 192. On a full link cwnd may never stop growing, as section "
        "5.3 itself notes. Such a run counts with its mean cwnd, so a longer one would give more",
        tolerance=rule.NO_MORE,
        **under_settings(each_setting(_highest_over_bound)),
    )
    yield Claim(
        location="Section 5.4",
        claim="Behind a timed mix, the paper's model matches the congestion window's peaks very "
        "well as the duplicate-ACK threshold (dupthresh) grows.",
        quantity=f"Mean peak of cwnd over the model's, at the worst dupthresh {WITH_PEAKS}",
        tolerance=rule.SAME,
        **under_settings(each_setting(lambda row, _: _worst_over_model(row))),
    )
    yield Claim(
        location="Section 5.4",
        claim="The congestion window grows faster with the duplicate-ACK threshold (dupthresh) "
        "behind a timed mix than behind a stop-and-go one.",
        quantity="Growth of the mean peak of cwnd from dupthresh 3 to 24, timed over stop-and-go",
        tolerance=rule.MORE,
        **under_settings(each_setting(steeper)),
    )


def _stop_and_go_plot(run: Run, rows: dict[str, Row]) -> Plot:
    windows, rates = [], []
    for name, network in at_each_rtt().items():
        ours = [replace(network, dupthresh=d).ours() for d in THRESHOLDS]
        windows += [
            *_windows(name, rows[name]),
            Series(name, "model", THRESHOLDS, [state.mean_max_cwnd for state in ours]),
        ]
        rates += [
            Series(name, "simulated", THRESHOLDS, [sample.rate for sample in rows[name].values()]),
            Series(name, "model", THRESHOLDS, [state.packets_per_s for state in ours]),
        ]
    fast = _row(run, Network(rate_bps=1e8), THRESHOLDS[-2:])
    windows += [*_windows(f"{SHORT}, 100 Mbit/s", fast), *_theory()]
    windows.append(Series(None, "paper", [3], [PAPER_WINDOW]))
    rates.append(Series(None, "paper", [3, 192], [PAPER_RATE, PAPER_RATE_AT_192]))

    def reordered_percent(threshold: int) -> Estimate:
        scenario = Network(threshold).scenario(10)
        flows = (capture(scenario, seed, receiver=True) for seed in seeds(run))
        return estimates.mean([100 * (flow.reorder_ratio or 0) for flow in flows])

    reordered = Series(SHORT, "simulated", THRESHOLDS, map(reordered_percent, THRESHOLDS))
    return Plot(
        "dupthresh",
        "A higher duplicate-ACK threshold (dupthresh) lets the congestion window and the "
        "throughput grow behind a stop-and-go mix, as in the paper's Figures 12 and 13. At 192 the "
        f"10 Mbit/s link is full, so a faster one carries the curve on. {LONE_MARKS} The "
        "paper's model has one curve for every RTT, and flowfit's is dashed in each RTT's colour. "
        "The last panel shows the reordering in the receiver's capture.",
        [
            Panel(DUPTHRESH, WINDOW, windows, x_is_log=True, y_is_log=True),
            Panel(DUPTHRESH, RATE, rates, x_is_log=True, y_is_log=True),
            Panel(DUPTHRESH, "Packets reordered (%)", [reordered], x_is_log=True),
        ],
    )


def _timed_plot(timed: dict[tuple[str, str], Row], stop_and_go: dict[str, Row]) -> Plot:
    def panel(name: str) -> Panel:
        series = [each for flush in FLUSHES_S for each in _windows(flush, timed[name, flush])]
        series += [*_windows("stop-and-go", stop_and_go[name]), *_theory()]
        return Panel(DUPTHRESH, WINDOW, series, name, x_is_log=True, y_is_log=True)

    return Plot(
        "timed-mix",
        "The congestion window behind a timed mix, as in the paper's Figure 14, for two intervals "
        f"since it gives none. {LONE_MARKS} Once the duplicate-ACK threshold (dupthresh) is too "
        "high for any batch to reach, nothing stops cwnd. The titles give the RTT with a "
        "stop-and-go mix.",
        [panel(name) for name in HOPS_S],
    )


def _windows(label: str, row: Row) -> list[Series]:
    peaks = {d: sample.window for d, sample in row.items() if sample.has_peaks}
    rest = {d: sample.window for d, sample in row.items() if not sample.has_peaks}
    return [
        Series(label, "simulated", peaks, peaks.values()),
        Series(label, "simulated", rest, rest.values(), "points"),
    ]


def _theory() -> list[Series]:
    return [
        Series(PRINTED, "model", THRESHOLDS, map(mix.mean_max_cwnd, THRESHOLDS)),
        Series("the paper's bound", "model", THRESHOLDS, map(mix.mean_max_cwnd_bound, THRESHOLDS)),
    ]
