"""The paper's mathematics and its remedies, on real relays or ones like those of its time."""

from functools import partial

import numpy as np

from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.claims import Claim, at_least, at_most, within
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.tor.sources import Population
from flowfit.models import tor_bound, tor_paths, tor_remedies, tor_selection
from flowfit.models.tor_selection import PAPER_CLIP_BPS, Floats, Selection

KB_S = 8000
SLOW_BPS = 199 * KB_S
#: A fourth relay leaves at least this share, if throughput is to fall little.
LITTLE_FALL = 0.75
LENGTHS = range(1, 7)
#: Intervals come from the means of so many independent batches of paths.
_BATCHES = 20


def spread(run: Run, network: Population) -> Findings:
    """Figs. 4 and 5, and the chances that the paper works out from them."""
    values, origin = network.bandwidths_bps, network.origin
    clipped = np.minimum(values, PAPER_CLIP_BPS)
    slow_share = float(tor_bound.bandwidth_share(clipped, SLOW_BPS))
    if origin == "measured" and network.is_of_2007:
        claim = partial(
            Claim, location="Figs. 4 and 5", model=None, tolerance=within(0.1), origin=origin
        )
        yield claim(
            claim="Half of the relays have under 50 KB/s.",
            quantity="Median bandwidth in KB/s",
            paper=50,
            measured=float(np.median(values)) / KB_S,
        )
        yield claim(
            claim="Most relays have under 100 KB/s.",
            quantity="Their share",
            paper=0.7,
            measured=float(np.mean(values < 100 * KB_S)),
        )
        yield claim(
            claim="A pick by bandwidth is often slower than 199 KB/s.",
            quantity="Its chance",
            paper=0.245,
            measured=slow_share,
        )
    yield Claim(
        location="Section III-B",
        claim="Of relays with 100, 50, 50 and 50 KB/s, a pick by bandwidth is usually a slow one.",
        quantity="Its chance",
        paper=0.6,
        model=float(tor_bound.bandwidth_share([100, 50, 50, 50], 50)),
        measured=None,
        tolerance=within(0.001),
        judged="model",
    )
    papers = tor_selection.paper(values)
    weighted = Selection(papers.exit, papers.middle, papers.exit)
    paths, own = _draw(run, weighted, 3), _draw(run, papers, 3)
    of_2007 = Claim(
        location="Section IV-B",
        claim="Most paths of three picks by bandwidth have a relay below 199 KB/s.",
        quantity="Their share",
        paper=0.57,
        model=1 - (1 - slow_share) ** 3,
        measured=_mean(values[paths].min(-1) <= SLOW_BPS),
        tolerance=within(0.05),
        origin=origin,
        other_settings={
            "the entry unweighted, as in Algorithm 3": _mean(values[own].min(-1) <= SLOW_BPS)
        },
    )
    yield from [of_2007] * network.is_of_2007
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
        f"The paper's Figs. 4 and 5, on {_words(network)}. The slow relays hold little of the "
        "clipped bandwidth (equation 7), and that share is also how often a drawn middle is so "
        "slow. The paper's points are of 2007.",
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
                Series("picks", "paper", [199 / per], [0.245]),
            ], x_is_log=True),
        ],
    )  # fmt: skip


def lengths(run: Run, network: Population) -> Findings:
    """Lemma 1, both theorems, and the model's side of Fig. 7."""
    values, origin = network.bandwidths_bps, network.origin
    lemma = {m: tor_bound.mean_bound(values, m) for m in range(1, 21)}
    rules = {
        "uniform": tor_selection.uniform(len(values)),
        "the paper's rule": tor_selection.paper(values),
        # tor 0.1.1 made guards of the faster half, which the paper does not say.
        "faster entries": tor_selection.paper(values, is_entry=values >= np.median(values)),
    }
    bounds = {
        name: np.minimum.accumulate(values[_draw(run, rule, max(LENGTHS))], axis=-1).mean(axis=1)
        for name, rule in rules.items()
    }

    def step(rule: str, length: int) -> Estimate:
        return estimates.ratio(bounds[rule][:, length - 1], bounds[rule][:, length - 2], True)

    proved = partial(Claim, paper=1, measured=None, judged="model")
    yield Claim(
        location="Lemma 1",
        claim="The lemma gives the mean bound of a path that is picked uniformly.",
        quantity="Mean of drawn paths of three over the lemma's",
        paper=1,
        model=1,
        measured=estimates.mean(bounds["uniform"][:, 2] / lemma[3]),
        tolerance=within(0.03),
        origin=origin,
    )
    yield proved(
        location="Theorem 1",
        claim="A longer path never has a higher mean bound.",
        quantity="Largest ratio of a length's to the one before, up to 20",
        model=max(lemma[m] / lemma[m - 1] for m in range(2, 21)),
        tolerance=at_most(1),
    )
    tops = (tor_bound.top_mean_bound(values, 3, top) for top in range(3, len(values)))
    yield proved(
        location="Theorem 2",
        claim="Using only the top relays raises the mean bound.",
        quantity="Least ratio to the bound with all relays, over every cut",
        model=min(tops) / lemma[3],
        tolerance=at_least(1),
    )
    for claim, m, value, tolerance in (
        ("The bound drops sharply from one relay to two.", 2, 0.5, at_most(0.5)),
        ("Beyond three relays it falls little.", 4, LITTLE_FALL, at_least(LITTLE_FALL)),
    ):
        yield Claim(
            location="Fig. 7",
            claim=claim,
            quantity=f"Mean bound with {m} relays over that with {m - 1}",
            paper=value,
            model=lemma[m] / lemma[m - 1],
            measured=step("uniform", m),
            tolerance=tolerance,
            origin=origin,
            other_settings={"the paper's rule": step("the paper's rule", m)},
        )
    _, papers, faster = (estimates.mean(means[:, 2] / lemma[3]) for means in bounds.values())
    yield Claim(
        location="Section III-B",
        claim="Picking by bandwidth improves a path only to a very limited extent.",
        quantity="Mean bound of three by the paper's rule over uniform",
        paper=1,
        model=None,
        measured=papers,
        tolerance=at_most(2),
        origin=origin,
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
        f"The model's side of the paper's Fig. 7, on {_words(network)}. The dashed line is "
        "Lemma 1. Under the paper's rule, the second hop is the entry, which has no weights. "
        "Faster entries are those from the faster half.",
        [Panel("Relays in the path", "Mean bound (KB/s)", [exact, *drawn], y_is_log=True)],
    )


def remedies(run: Run, network: Population) -> Findings:
    """Section III-C, under a light and a heavy load."""
    values, origin = network.bandwidths_bps, network.origin
    light, heavy = len(values) // 10, len(values) * 2
    rule = tor_selection.paper(values)
    runs = [
        tor_remedies.frontier(rule, values, circuits=[light, heavy], seed=run.seed + number)
        for number in range(run.size(quick=3, paper=30))
    ]

    def gain(remedy: str, circuits: int) -> Estimate:
        """In mean throughput. Of several cuts, the narrowest is the last."""
        means = [
            {o.remedy: o.mean_throughput for o in one if o.circuits == circuits} for one in runs
        ]
        return estimates.mean([mean[remedy] / mean["none"] for mean in means])

    for claim, remedy, tolerance in (
        ("Using only the top relays can congest them, which loses the gain.", "top", at_most(1)),
        ("A class of fast relays gives its circuits markedly more.", "fast_class", at_least(1.5)),
        ("Matching the middle to the ends wastes less bandwidth.", "matched_middle", at_least(1)),
    ):
        yield Claim(
            location="Section III-C",
            claim=claim,
            quantity=f"Mean throughput {'with the top 5%' if remedy == 'top' else 'with it'} over "
            f"that without, among {heavy:,} circuits",
            paper=1,
            model=None,
            measured=gain(remedy, heavy),
            tolerance=tolerance,
            origin=origin,
            other_settings={f"{light:,} circuits": gain(remedy, light)},
        )
    labels = {"none": "no remedy", "top": "top relays"}
    labels |= {
        name: name.replace("_", " ") for name in ("fast_class", "slow_class", "matched_middle")
    }

    def panel(circuits: int, x_label: str, measure: str) -> Panel:
        series = []
        for remedy, label in labels.items():
            outcomes = [o for o in runs[0] if o.circuits == circuits and o.remedy == remedy]
            x = [getattr(outcome, measure) for outcome in outcomes]
            y = [outcome.mean_throughput / KB_S for outcome in outcomes]
            series.append(
                Series(label, origin if origin == "synthetic" else "simulated", x, y, "points")
            )
        return Panel(x_label, "Mean throughput (KB/s)", series, f"{circuits:,} circuits")

    measures = {
        "Entropy of a path (bits)": "entropy_bits",
        "Chance of both ends": "both_ends_probability",
    }
    yield Plot(
        "remedies",
        f"Throughput against anonymity for the paper's remedies on top of its rule, on "
        f"{_words(network)}. Circuits share relays max-min fairly. The adversary has a tenth of "
        "all bandwidth, in the relays that serve it best. The top relays are, with ever less "
        "entropy, the top 50%, 25%, 10% and 5%.",
        [panel(circuits, *measure) for circuits in (light, heavy) for measure in measures.items()],
    )


def _draw(run: Run, rule: Selection, length: int) -> tor_selection.Indices:
    """By batch, path and hop."""
    random, count = np.random.default_rng(run.seed), run.size(quick=5000, paper=100_000)
    return np.array([tor_paths.draw(rule, length, count, random) for _ in range(_BATCHES)])


def _mean(batches: Floats | tor_selection.Mask) -> Estimate:
    return estimates.mean(batches.mean(axis=1))


def _words(network: Population) -> str:
    return f"{len(network.bandwidths_bps):,} {network.words}"
