"""Divides the config's sweeps into batches of runs, each of which one job simulates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from flowfit.base.errors import UsageError
from flowfit.collectors.scenario import Scenario
from flowfit.workflow.settings.sweeps import Sweep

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
    def place(self) -> list[str | int]:
        return [self.name, self.index, self.count]


def batches(sweeps: Mapping[str, Sweep]) -> dict[str, Batch]:
    """By their keys."""
    found: dict[str, Batch] = {}
    for name, sweep in sweeps.items():
        scenarios = [case.scenario for case in sweep.cases(name)]
        jobs = sweep.seeds * sum(map(_packets, scenarios)) / PACKETS_A_JOB[sweep.keep]
        count = min(math.ceil(jobs), sweep.seeds * len(scenarios), MAX_JOBS)
        found |= {
            f"sweep.{name}.{index}": Batch(name, sweep, index, count) for index in range(count)
        }
    return found


def _packets(scenario: Scenario) -> float:
    limits = (part for element in scenario.forward for _, part in element)
    rate_bps = min(filter(None, (getattr(x, "rate_bps", 0) for x in limits)), default=UNLIMITED_BPS)
    wanted = sum(flow.count * (flow.size_bytes or math.inf) for flow in scenario.flows) or math.inf
    return SET_UP_PACKETS + min(scenario.duration_s * rate_bps / 8, wanted) / 1500
