"""The jobs that simulate the config's sweeps, a batch of runs each."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from flowfit.base import files
from flowfit.base.errors import UsageError
from flowfit.base.sections import version_of
from flowfit.collectors.scenario import Scenario
from flowfit.run import layout
from flowfit.run.steps import saved_config
from flowfit.run.steps.runs import copy_truth, extract_captures
from flowfit.workflow.settings.sweeps import Sweep

if TYPE_CHECKING:
    from flowfit.collectors.simulator import Run

FOLDER = layout.INTERMEDIATE / "sweeps"
#: A job should last some seconds, so that its start-up is a small part of it.
PACKETS_A_JOB = {"summaries": 20e6, "cwnd": 10e6, "captures": 1e6}
MAX_JOBS = 200
#: What a run costs before its first packet, in packets, and a guess at a rate that nothing limits.
SET_UP_PACKETS, UNLIMITED_BPS = 100, 1e8


@dataclass(frozen=True)
class Batch:
    """Every `count`th run of a sweep, so that batches cost about the same."""

    name: str
    sweep: Sweep
    index: int
    count: int

    @property
    def arguments(self) -> list[object]:
        return [self.name, self.index, self.count, version_of(self.sweep)]


def batches(sweeps: Mapping[str, Sweep]) -> dict[str, Batch]:
    """By their keys. A sweep that cannot be simulated is an error."""
    found: dict[str, Batch] = {}
    for name, sweep in sweeps.items():
        scenarios = [case.scenario for case in sweep.cases(name)]
        if cause := next(filter(None, (each.simulator_refusal() for each in scenarios)), None):
            raise UsageError(f"the sweep `{name}`: {cause}")
        jobs = sweep.seeds * sum(map(_packets, scenarios)) / PACKETS_A_JOB[sweep.keep]
        count = min(math.ceil(jobs), sweep.seeds * len(scenarios), MAX_JOBS)
        found |= {_key(name, index): Batch(name, sweep, index, count) for index in range(count)}
    return found


def _key(name: str, index: int | str) -> str:
    return f"sweep.{name}.{index}"


def _packets(scenario: Scenario) -> float:
    limits = (part for element in scenario.forward for _, part in element)
    rate_bps = min(filter(None, (getattr(x, "rate_bps", 0) for x in limits)), default=UNLIMITED_BPS)
    wanted = sum(flow.count * (flow.size_bytes or math.inf) for flow in scenario.flows) or math.inf
    return SET_UP_PACKETS + min(scenario.duration_s * rate_bps / 8, wanted) / 1500


def simulate_batch(name: str, index: str, count: str, _version: str) -> None:
    from flowfit.analysis import store
    from flowfit.collectors import simulator

    config = saved_config()
    sweep = Sweep.model_validate(config["sweeps"][name])
    cases, key = sweep.cases(name), _key(name, index)
    runs, rows = {}, []
    for number in range(int(index), len(cases) * sweep.seeds, int(count)):
        parameters, scenario = cases[number // sweep.seeds]
        seed = (scenario.seed + number % sweep.seeds) % 2**63
        runs[number] = simulator.Run(scenario, seed, f"{name} {number // sweep.seeds}")
        rows.append(runs[number].row() | {"name": name, "parameters": json.dumps(parameters)})
    (FOLDER / key).mkdir(parents=True, exist_ok=True)
    if sweep.keep == "captures":
        _record(name, runs, rows, key, config["packets"])
    else:
        simulator.write_tables(list(runs.values()), FOLDER / key, sweep.keep)
    store.write(store.frame("runs", rows), files.table_file(FOLDER / key, "runs"))


def _record(
    name: str, runs: "dict[int, Run]", rows: list[dict[str, Any]], key: str, packets: bool
) -> None:
    """Write each run's folder, and analyse its captures."""
    from flowfit.collectors import run_folder, simulator

    captures = []
    for (number, run), row in zip(runs.items(), rows, strict=True):
        folder = layout.RUNS / name / str(number)
        simulator.record(run, folder)
        copy_truth(folder, FOLDER / key / str(number), packets)
        row["captures"] = [files.as_text(path.absolute()) for path in run_folder.captures(folder)]
        captures += run_folder.captures(folder)
    extract_captures(captures, key, packets)
