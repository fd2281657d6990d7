"""The simulator's transfer times against the real kernel's, on situations drawn from a seed.

    uv run python benchmarks/kernel_agreement.py FOLDER [--count N] [--seed S]

Each scenario runs on both, with the same seed, and none is left out. Recordings stay in FOLDER.

Two more figures tell a wrong model from an outcome that no model could foresee. The misses run once
more on the kernel. And every scenario is simulated again with its RTT longer by about what the lab
itself adds.
"""

import argparse
import itertools
import math
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import situations
from causes import CAUSES
from generate import recorded_s, simulated_s
from kernel_runs import obtain_unspoiled, truth_of
from situations import Situation

from flowfit.collectors.scenario import Scenario

TOLERANCE = 0.15
NUDGES_S = (20e-6, 40e-6, 60e-6, 80e-6, 100e-6)


class Outcome(NamedTuple):
    situation: Situation
    simulated_s: float | None
    kernel_s: float | None
    is_spoiled: bool
    nudged_s: list[float | None]

    @property
    def error(self) -> float:
        return error(self.simulated_s, self.kernel_s)

    @property
    def agrees(self) -> bool:
        return abs(self.error) <= TOLERANCE

    @property
    def steadiness(self) -> float:
        """The share of the nudged simulations that agree with the first."""
        errors = (error(time_s, self.simulated_s) for time_s in self.nudged_s)
        return statistics.fmean(abs(each) <= TOLERANCE for each in errors)


def error(time_s: float | None, true_s: float | None) -> float:
    """A transfer that did not finish is a miss."""
    return time_s / true_s - 1 if time_s and true_s else math.inf


def nudged_s(situation: Situation) -> list[float | None]:
    times_s = []
    for nudge_s in NUDGES_S:
        keys = situation.scenario().model_dump()
        keys["reverse"][-1]["link"]["delay_s"] += nudge_s
        times_s.append(simulated_s(Scenario.of(keys)))
    return times_s


def on_the_kernel(drawn: Sequence[Situation], folder: Path) -> list[Outcome]:
    scenarios = [each.scenario() for each in drawn]
    runs = obtain_unspoiled(scenarios, folder, "summaries")
    return [
        Outcome(
            each,
            simulated_s(scenario),
            recorded_s(scenario, run),
            bool(truth_of(run)["health"]["spoiled"]),
            nudged_s(each),
        )
        for each, scenario, run in zip(drawn, scenarios, runs, strict=True)
    ]


def print_table(title: str, outcomes: Sequence[Outcome], key: Callable[[Situation], str]) -> None:
    columns = [title, "Scenarios", f"Within {TOLERANCE:.0%}", "Median error", "Bias", "Steady"]
    print("\n|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for name in dict.fromkeys(key(each.situation) for each in outcomes):
        group = [each for each in outcomes if key(each.situation) == name]
        ratios = [1 + each.error for each in group if math.isfinite(each.error)]
        cells = [
            f"{statistics.fmean(each.agrees for each in group):.0%}",
            f"{statistics.median(abs(each.error) for each in group):.1%}",
            f"{statistics.geometric_mean(ratios) - 1:+.0%}" if ratios else "",
            f"{statistics.fmean(each.steadiness for each in group):.0%}",
        ]
        print(f"| {name} | {len(group)} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=10 * len(CAUSES))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    drawn = list(itertools.islice(situations.draw_all(options.seed, situations.LAB), options.count))
    outcomes = on_the_kernel(drawn, options.folder)
    misses = [each for each in outcomes if not each.agrees]
    repeats = on_the_kernel([each.situation for each in misses], options.folder / "again")
    print("| Miss | Sender | Mbit/s | RTT, ms | Simulator, s | Kernel, s | Again, s | Nudged, s |")
    print("|---" * 8 + "|")
    for miss, again in zip(misses, repeats, strict=True):
        setting, times = miss.situation.setting, (miss.simulated_s, miss.kernel_s, again.kernel_s)
        sender = setting.tcp + ("" if miss.situation.scenario().flows[0].sack else ", no SACK")
        cells = [miss.situation.name, sender, f"{setting.rate_bps / 1e6:.3g}"]
        cells += [f"{setting.rtt_s * 1e3:.3g}", *(f"{t:.3g}" if t else "never" for t in times)]
        cells.append(" ".join(f"{t:.3g}" if t else "never" for t in miss.nudged_s))
        print("|", " | ".join(cells), "|")
    print_table("Cause", outcomes, lambda each: each.cause)
    print_table("Sender", outcomes, lambda each: each.setting.tcp)
    print_table("SACK", outcomes, lambda each: "yes" if each.scenario().flows[0].sack else "no")
    print_table("", outcomes, lambda _: "All")
    unsteady = sum(
        abs(error(again.kernel_s, miss.kernel_s)) > TOLERANCE
        for miss, again in zip(misses, repeats, strict=True)
    )
    print(f"\nIn {unsteady} of the {len(misses)} misses, the kernel also misses its own first run.")
    print(f"{sum(each.is_spoiled for each in outcomes)} runs are spoiled, and count too.")


if __name__ == "__main__":
    main()
