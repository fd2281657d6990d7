"""The paper's mathematics, on real relays or ones like those of its time."""

from functools import partial

import numpy as np

from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.tor.sources import Population
from flowfit.models import tor_bound, tor_paths, tor_selection
from flowfit.models.tor_selection import PAPER_CLIP_BPS, Floats, Selection

KB_S = 8000
#: The paper finds that this share of the picks by bandwidth are relays of at most this rate.
SLOW_SHARE, SLOW_BPS = 0.245, 199 * KB_S
LENGTHS = range(1, 7)
#: Intervals come from the means of so many independent batches of paths.
_BATCHES = 20


def spread(run: Run, network: Population) -> Findings:
    """Figs. 4 and 5, and the chances that the paper works out from them."""
    values, origin = network.bandwidths_bps, network.origin
    clipped = np.minimum(values, PAPER_CLIP_BPS)
    yield from _claims_of_2007(network, float(tor_bound.bandwidth_share(clipped, SLOW_BPS)))
    arithmetic = partial(Claim, judged="model", is_mathematical=True)
    yield arithmetic(
        location="Section III-B",
        claim="Of four relays with 100, 50, 50 and 50 KB/s, a pick in proportion to bandwidth is "
        "a slow one 60% of the time.",
        quantity="Percent",
        model=100 * float(tor_bound.bandwidth_share([100, 50, 50, 50], 50)),
        tolerance=rule.calculated(60),
    )
    yield arithmetic(
        location="Section IV-B",
        claim="If 24.5% of the picks are slow relays, 57.0% of the paths of three picks have one.",
        quantity="Percent",
        model=100 * (1 - (1 - SLOW_SHARE) ** 3),
        tolerance=rule.calculated("57.0"),
    )
    own = _draw(run, tor_selection.paper(values), 3)
    half_octaves = max(20, int(np.ceil(2 * np.log2(values.max() / KB_S / 4))))
    edges = 4 * 2 ** (np.arange(half_octaves + 1) / 2)
    limits = np.geomspace(4, PAPER_CLIP_BPS / KB_S if network.is_of_2007 else edges[-1], 120)
    density = np.histogram(values / KB_S, edges)[0] / len(values)
    marked = np.geomspace(10, 1400, 12)
    middles = [_mean(clipped[own[..., 2]] <= limit * KB_S) for limit in marked]
    below = np.searchsorted(np.sort(values), limits * KB_S, "right") / len(values)
    name, per = "relays", 1 if network.is_of_2007 else 1000
    label = f"Bandwidth ({'KB' if per == 1 else 'MB'}/s)"
    shares = tor_bound.bandwidth_share(clipped, limits * KB_S)
    yield Plot(
        "bandwidths",
        f"The paper's Figs. 4 and 5, on {network.counted}. The last panel is the share of all "
        "bandwidth that relays up to a given rate hold, with each relay counted as at most 1,500 "
        "KB/s, as Tor did. That is also how often a path's middle relay is so slow. The paper's "
        "points are of 2007.",
        [
            Panel(label, "Share of relays at or below", [
                Series(name, origin, limits / per, below, "line"),
                Series(name, "paper", [50 / per, 100 / per], [0.5, 0.7]),
            ], x_is_log=True),
            Panel(label, "Share in each half octave", [
                Series(name, origin, edges / per, [*density, density[-1]], "steps"),
            ], x_is_log=True),
            Panel(label, "Share of all bandwidth", [
                Series("picks", "model", limits / per, shares),
                Series("picks", "simulated", marked / per, middles, "points"),
                Series("picks", "paper", [199 / per], [SLOW_SHARE]),
            ], x_is_log=True),
        ],
    )  # fmt: skip


def _claims_of_2007(network: Population, slow_share: float) -> Findings:
    """They count all relays of one day, so their values have no interval."""
    values = network.bandwidths_bps / KB_S
    is_tested = network.origin == "measured" and network.is_of_2007
    needed = "a consensus within a week of 9 September 2007, with its server descriptors"
    for claim, quantity, value, tolerance in [
        (
            "half of the relays had under 50 KB/s",
            "Median KB/s",
            np.median(values),
            rule.measured(50),
        ),
        (
            "70% of the relays had under 100 KB/s",
            "Percent",
            100 * np.mean(values < 100),
            rule.share(70, 100),
        ),
        (
            "24.5% of the picks by bandwidth were relays with under 199 KB/s",
            "Percent",
            100 * slow_share,
            rule.share(24.5, 100),
        ),
    ]:
        yield Claim(
            location="Figs. 4 and 5",
            claim=f"In September 2007, {claim}.",
            quantity=quantity,
            measured=float(value) if is_tested else None,
            tolerance=tolerance,
            origin="measured",
            missing_data=None if is_tested else needed,
        )


def lengths(run: Run, network: Population) -> Findings:
    """Lemma 1, both theorems, and the model's side of Fig. 7."""
    values, origin = network.bandwidths_bps, network.origin
    lemma = {m: tor_bound.mean_bound(values, m) for m in range(1, 21)}
    rules = {
        "uniform": tor_selection.uniform(len(values)),
        "Tor's 2007 rule": tor_selection.paper(values),
        # tor 0.1.1 made guards of the faster half, which the paper does not say.
        "faster entries": tor_selection.paper(values, is_entry=values >= np.median(values)),
    }
    bounds = {
        name: np.minimum.accumulate(values[_draw(run, each, max(LENGTHS))], axis=-1).mean(axis=1)
        for name, each in rules.items()
    }

    def step(name: str, length: int) -> Estimate:
        return estimates.ratio(bounds[name][:, length - 1], bounds[name][:, length - 2], True)

    proved = partial(Claim, is_mathematical=True)
    yield proved(
        location="Lemma 1",
        claim="The lemma's formula gives the mean bandwidth of a path's slowest relay, if relays "
        "are picked uniformly.",
        quantity="The mean over drawn paths of three relays, divided by the formula's",
        measured=estimates.mean(bounds["uniform"][:, 2] / lemma[3]),
        tolerance=rule.SAME,
        origin="simulated" if origin == "measured" else origin,
    )
    yield proved(
        location="Theorem 1",
        claim="A longer path's slowest relay is on average no faster than a shorter path's.",
        quantity="Largest ratio of that mean to the one for a relay fewer, up to 20 relays",
        model=max(lemma[m] / lemma[m - 1] for m in range(2, 21)),
        judged="model",
        tolerance=rule.NO_MORE,
    )
    tops = (tor_bound.top_mean_bound(values, 3, top) for top in range(3, len(values)))
    yield proved(
        location="Theorem 2",
        claim="Using only the fastest relays raises the mean bandwidth of a path's slowest.",
        quantity="Least ratio to the mean with all relays, over every number of relays kept",
        model=min(tops) / lemma[3],
        judged="model",
        tolerance=rule.MORE,
    )
    for claim, m, tolerance in (
        ("A path's bandwidth drops sharply from one relay to two.", 2, rule.MUCH_LESS),
        ("A path's bandwidth falls little from three relays to four.", 4, rule.LITTLE_LESS),
    ):
        yield network.claim(
            location="Fig. 7",
            claim=claim,
            quantity=f"Mean bandwidth of the slowest of {m} uniformly picked relays, divided by "
            f"that of {m - 1}",
            model=lemma[m] / lemma[m - 1],
            measured=step("uniform", m),
            tolerance=tolerance,
            other_settings={"Tor's 2007 rule": step("Tor's 2007 rule", m)},
        )
    _, papers, faster = (estimates.mean(means[:, 2] / lemma[3]) for means in bounds.values())
    yield network.claim(
        location="Section III-C",
        claim="Picking relays by their bandwidth improves a path only a little.",
        quantity="Mean bandwidth of the slowest of three relays picked by Tor's 2007 rule, "
        "divided by that of three picked uniformly",
        measured=papers,
        tolerance=rule.LITTLE_MORE,
        other_settings={"entries from the faster half": faster},
    )
    drawn = [
        Series(
            name,
            "simulated",
            LENGTHS,
            map(estimates.mean, means.T / KB_S),
            "points" if name == "uniform" else None,
        )
        for name, means in bounds.items()
    ]
    exact = Series("uniform", "model", LENGTHS, [lemma[m] / KB_S for m in LENGTHS])
    yield Plot(
        "mean-bound",
        f"The model's side of the paper's Fig. 7, on {network.counted}: the mean bandwidth of a "
        "path's slowest relay. The dashed line is Lemma 1. Tor's 2007 rule picks the exit by "
        "bandwidth, then the entry uniformly, then the rest by bandwidth. With faster entries, the "
        "entry is from the faster half of the relays.",
        [Panel("Relays in the path", "Slowest relay (KB/s)", [exact, *drawn], y_is_log=True)],
    )


def _draw(run: Run, selection: Selection, length: int) -> tor_selection.Indices:
    """By batch, path and hop."""
    random, count = np.random.default_rng(run.seed), run.size(quick=5000, paper=100_000)
    return np.array([tor_paths.draw(selection, length, count, random) for _ in range(_BATCHES)])


def _mean(batches: Floats | tor_selection.Mask) -> Estimate:
    return estimates.mean(batches.mean(axis=1))
