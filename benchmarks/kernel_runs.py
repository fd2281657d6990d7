"""Draws scenarios at random, and records them on the real kernel."""

import math
import random
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from flowfit.collectors import run_folder
from flowfit.collectors.lab import archive, recording
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Keep, Run

AT_ONCE = 4
ATTEMPTS = 3


def between(rng: random.Random, low: float, high: float) -> float:
    """Uniform on a logarithmic scale."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def dumbbell(
    rate_bps: float,
    rtt_s: float,
    pipes: float,
    /,
    *faults: Any,
    duration_s: float = 12,
    **flow: Any,
) -> dict[str, Any]:
    """One flow over a link whose queue holds so many `pipes`, and then past the faults."""
    queue = max(8, round(pipes * rate_bps * rtt_s / 12_000))
    link = {"link": {"rate_bps": rate_bps, "delay_s": rtt_s / 2, "queue_packets": queue}}
    return {"duration_s": duration_s, "forward": [link, *faults], "flows": [flow]}


def record_all(scenarios: Mapping[str, Mapping[str, Any]], folder: Path) -> None:
    """Each goes to the folder of its name, unless it is there already."""

    def record(name: str) -> None:
        if not run_folder.read_truth(folder / name):
            recording.record(Run(Scenario.of(scenarios[name]), 1), folder / name)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(record, scenarios))


def obtain_unspoiled(scenarios: Sequence[Scenario], folder: Path, keep: Keep) -> list[Path]:
    """Each one's recording. They run side by side, and those that this spoils again alone."""
    runs = [Run(scenario, scenario.seed) for scenario in scenarios]
    archive.obtain_all(runs, folder, keep, 1, AT_ONCE)
    return archive.obtain_all(runs, folder, keep, ATTEMPTS, 1)


def truth_of(folder: Path) -> dict[str, Any]:
    truth = run_folder.read_truth(folder)
    if truth is None:
        raise FileNotFoundError(folder / run_folder.TRUTH)
    return truth
