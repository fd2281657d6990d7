"""Divides the config's sweeps into batches of runs, each of which one job simulates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from flowfit.collectors.scenario import cost
from flowfit.workflow.settings.sweeps import Sweep

#: A job should last some seconds, so that its start-up is a small part of it.
PACKETS_A_JOB = {"summaries": 20e6, "cwnd": 10e6, "captures": 1e6}
MAX_JOBS = 200
#: What a run costs before its first packet, in packets.
SET_UP_PACKETS = 100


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
        packets = sum(SET_UP_PACKETS + cost.traffic(each).packets for each in scenarios)
        jobs = sweep.seeds * packets / PACKETS_A_JOB[sweep.keep]
        count = min(math.ceil(jobs), sweep.seeds * len(scenarios), MAX_JOBS)
        found |= {
            f"sweep.{name}.{index}": Batch(name, sweep, index, count) for index in range(count)
        }
    return found
