"""The remedies of the paper's section III-C, under a light and a heavy load."""

from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.analysis.studies.framework.study import Findings, Run
from flowfit.analysis.studies.tor.population import KB_S
from flowfit.analysis.studies.tor.sources import Population
from flowfit.models import tor_remedies, tor_selection


def under_load(run: Run, network: Population) -> Findings:
    values, origin = network.bandwidths_bps, network.origin
    light, heavy = len(values) // 10, len(values) * 2
    selection = tor_selection.paper(values)
    runs = [
        tor_remedies.frontier(selection, values, circuits=[light, heavy], seed=run.seed + number)
        for number in range(run.size(quick=5, paper=30))
    ]

    def gain(remedy: str, circuits: int) -> Estimate:
        """In mean throughput. Of several cuts, the narrowest is the last."""
        means = [
            {o.remedy: o.mean_throughput for o in one if o.circuits == circuits} for one in runs
        ]
        return estimates.mean([mean[remedy] / mean["none"] for mean in means])

    for claim, remedy, words, tolerance in (
        (
            "Using only the fastest relays can congest them, so that throughput falls.",
            "top",
            "with only the fastest 5%",
            rule.LESS,
        ),
        (
            "A separate class of fast relays gives its paths markedly more throughput.",
            "fast_class",
            "in that class",
            rule.MUCH_MORE,
        ),
        (
            "Picking a middle relay to match the entry and the exit wastes less bandwidth.",
            "matched_middle",
            "with matched middles",
            rule.MORE,
        ),
    ):
        yield network.claim(
            location="Section III-C",
            claim=claim,
            quantity=f"Mean throughput {words}, divided by that with no remedy, among {heavy:,} "
            "circuits",
            measured=gain(remedy, heavy),
            tolerance=tolerance,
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
        f"Throughput against anonymity for the paper's remedies on top of Tor's 2007 rule, on "
        f"{network.counted}. Circuits share each relay fairly (max-min). Higher entropy "
        "means that a path is harder to guess. The chance of both ends is that of an adversary "
        "with a tenth of all bandwidth running both the entry and the exit. The four points of "
        "the top relays are, by falling entropy, the fastest 50%, 25%, 10% and 5%.",
        [panel(circuits, *measure) for circuits in (light, heavy) for measure in measures.items()],
    )
