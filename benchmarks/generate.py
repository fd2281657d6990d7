"""Makes labelled captures: each has a known root cause, and a cure that was tried and helped.

    uv run python benchmarks/generate.py FOLDER [--count N] [--seed S] [--lab]

It draws N situations, the causes taking turns, and runs each again with each fault cured. A
situation is kept if the main fault's cure helps enough, and more than a second fault's. Those that
are kept get a run's folder, and a row in FOLDER/labels.json.
"""

import argparse
import itertools
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import situations
from causes import CAUSES
from kernel_runs import obtain_unspoiled, truth_of
from situations import Situation

from flowfit.base import files
from flowfit.collectors import simulator
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run

LEAST_SPEEDUP = 1.5


def completion_s(scenario: Scenario, transfers: Iterable[Mapping[str, Any]]) -> float | None:
    """From the first SYN to the last byte of the flows in the captures. None if one never ended."""
    times = [row["completion_time_s"] for row in transfers][: scenario.flows[0].count]
    return None if None in times else float(max(times))


def simulated_s(scenario: Scenario) -> float | None:
    return completion_s(scenario, simulator.simulate(scenario).transfers.iter_rows(named=True))


def recorded_s(scenario: Scenario, folder: Path) -> float | None:
    return completion_s(scenario, truth_of(folder)["transfers"])


def label(
    situation: Situation, slow_s: float | None, cured_s: Sequence[float | None]
) -> dict[str, Any] | None:
    """`cured_s` has the time with each fault cured. None if the label does not hold."""
    if not (slow_s and all(cured_s)):
        return None
    speedups = [slow_s / time_s for time_s in cured_s if time_s]
    if speedups[0] < max(LEAST_SPEEDUP, *speedups):
        return None
    flow = situation.scenario().flows[0]
    faults = [
        {"cause": cause, "remedy": fault.remedy, "speedup": speedup}
        for (cause, fault), speedup in zip(situation.faults.items(), speedups, strict=True)
    ]
    return {
        "name": situation.name,
        **faults[0],
        "second_fault": faults[1] if len(faults) > 1 else None,
        "completion_time_s": slow_s,
        "rate_bps": situation.setting.rate_bps,
        "rtt_s": situation.setting.rtt_s,
        **flow.model_dump(include={"tcp", "sack", "timestamps"}),
    }


def by_simulation(drawn: Sequence[Situation], folder: Path) -> list[dict[str, Any]]:
    rows = []
    for each in drawn:
        cured_s = [simulated_s(each.scenario(cause)) for cause in each.faults]
        if row := label(each, simulated_s(each.scenario()), cured_s):
            simulator.record(Run(each.scenario(), each.seed), folder / each.name)
            rows.append(row | {"origin": "simulated", "folder": each.name})
    return rows


def in_the_lab(drawn: Sequence[Situation], folder: Path) -> list[dict[str, Any]]:
    slow = obtain_unspoiled([each.scenario() for each in drawn], folder, "captures")
    cures = [each.scenario(cause) for each in drawn for cause in each.faults]
    times = map(recorded_s, cures, obtain_unspoiled(cures, folder / "cured", "summaries"))
    rows = []
    for each, run in zip(drawn, slow, strict=True):
        cured_s = list(itertools.islice(times, len(each.faults)))
        if row := label(each, recorded_s(each.scenario(), run), cured_s):
            spoiled = truth_of(run)["health"]["spoiled"]
            rows.append(row | {"origin": "lab", "folder": run.name, "spoiled": spoiled})
    return rows


def generate(folder: Path, count: int, seed: int, lab: bool = False) -> list[dict[str, Any]]:
    every = situations.draw_all(seed, situations.LAB if lab else situations.SIMULATOR)
    rows = (in_the_lab if lab else by_simulation)(list(itertools.islice(every, count)), folder)
    folder.mkdir(parents=True, exist_ok=True)
    files.write_text(folder / "labels.json", json.dumps(rows, indent=2) + "\n")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=5 * len(CAUSES))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lab", action="store_true", help="run them on this kernel")
    options = parser.parse_args()
    rows = generate(options.folder, options.count, options.seed, options.lab)
    drawn = Counter(itertools.islice(itertools.cycle(CAUSES), options.count))
    kept = Counter(row["cause"] for row in rows)
    print("| Cause | Drawn | Kept |\n|---|---|---|")
    print(*(f"| {cause} | {count} | {kept[cause]} |" for cause, count in drawn.items()), sep="\n")
    seconds = sum(bool(row["second_fault"]) for row in rows)
    print(f"\n{len(rows)} of {options.count} are kept, {seconds} of them with a second fault")


if __name__ == "__main__":
    main()
