"""Runs one scenario in the lab, judges whether the machine kept up, and fills the run's folder."""

import json
import platform
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from flowfit.base import files, units
from flowfit.base.errors import FlowfitError, UsageError
from flowfit.collectors import namespaces, run_folder
from flowfit.collectors.lab import settings
from flowfit.collectors.scenario import Scenario, forms
from flowfit.collectors.simulator import Keep, Progress, Run

#: The 99th percentile of lateness may always be this much,
LATENESS_FLOOR_S = 0.0005
#: or this share of the shortest RTT or mix delay.
LATENESS_SHARE = 0.1
#: One stall of half Linux's least timeout can cause a timeout.
LONGEST_STALL_S = 0.1


@dataclass(frozen=True)
class Recording:
    transfers: pl.DataFrame
    elements: pl.DataFrame
    #: What truth.json has under that key.
    health: dict[str, Any]

    @property
    def spoiled(self) -> str | None:
        """Why the run does not show what the scenario describes, if it does not."""
        cause: str | None = self.health["spoiled"]
        return cause


def require() -> None:
    """Raise an error that says why, unless this machine can run a lab."""
    try:
        namespaces.require()
    except FlowfitError as error:
        raise FlowfitError(f"{error}. `flowfit simulate` runs the same scenarios") from error


def record(
    run: Run, folder: Path, keep: Keep = "captures", progress: Progress = lambda _: None
) -> Recording:
    """Fill a run's folder. It takes the scenario's time, and never replaces a lab recording."""
    if cause := settings.refusal(run.scenario):
        raise UsageError(cause)
    require()
    # No two recordings are alike, whatever their seeds.
    run_id = Run(run.scenario, run.seed, f"lab {time.time_ns()}").id
    with run_folder.filling(folder) as draft, _removed_after_a_kill(draft):
        facts = _run_inside(_order(run, run_id, draft, keep), progress)
        tables = {
            table: pl.read_parquet(files.table_file(draft, table).read_bytes())
            for table in ("transfers", "elements")
        }
        health = facts["health"] | {"spoiled": spoilage(run.scenario, facts["health"])}
        truth = {
            "origin": "lab",
            "run_id": run_id,
            "scenario": run.keys(),
            **{name: rows.drop("run_id").to_dicts() for name, rows in tables.items()},
            "health": health,
            "kernel": f"Linux {platform.release()}",
            "approximated": [
                {"flows_entry": each.entry, "key": each.key, "value_used": each.kernels}
                for each in settings.differences(run.scenario)
            ],
            "hosts": facts["hosts"],
        }
        run_folder.write_truth(draft, truth)
    return Recording(tables["transfers"], tables["elements"], health)


def spoilage(scenario: Scenario, health: Mapping[str, Any]) -> str | None:
    mixes = [each.mix for each in (*scenario.forward, *scenario.reverse) if each.mix]
    spans = [scenario.base_rtt_s(flow) for flow in scenario.flows]
    spans += [mix.mean_delay_s for mix in mixes if mix.kind == "stop_and_go"]
    spans += [mix.interval_s for mix in mixes if mix.kind == "timed"]
    allowed = max(LATENESS_FLOOR_S, LATENESS_SHARE * min(spans, default=0))
    if missed := health["missed_packets"]:
        return f"the machine lost {units.count(missed, 'packet')} outside the scenario"
    if (late := health["lateness_p99_s"] or 0) > allowed:
        return (
            f"1% of packets were over {units.duration(late)} late, "
            f"and this scenario allows {units.duration(allowed)}"
        )
    if (stall := health["lateness_max_s"] or 0) > max(LONGEST_STALL_S, allowed):
        return f"the middlebox stalled for {units.duration(stall)}"
    return None


def _order(run: Run, run_id: int, folder: Path, keep: Keep) -> dict[str, Any]:
    pairs, places = settings.pairs(run.scenario)
    return {
        "folder": str(folder),
        "pairs": [asdict(pair) for pair in pairs],
        "flows": places,
        "engine": {
            "run_id": run_id,
            "scenario": forms.for_the_engine(run.scenario),
            "seed": run.seed,
            "keeps_windows": keep != "summaries",
            "keeps_packets": keep == "captures",
        },
    }


def _run_inside(order: Mapping[str, Any], progress: Progress) -> dict[str, Any]:
    command = [sys.executable, "-P", "-m", "flowfit.collectors.lab.inside"]
    pipe = subprocess.PIPE
    with namespaces.isolated(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        assert process.stdin and process.stdout and process.stderr
        print(json.dumps(order), file=process.stdin, flush=True)
        for said in map(json.loads, process.stdout):
            if isinstance(said, dict):
                return said
            progress(said)
        cause = process.stderr.read().strip() or "its process was killed"
    raise FlowfitError(f"the lab stopped: {cause}")


@contextmanager
def _removed_after_a_kill(draft: Path) -> Iterator[None]:
    """Keep a shell waiting on a pipe, which closes only if this process dies within the block."""
    command = ["/bin/sh", "-c", 'read -r _; rm -rf -- "$1"', "sh", str(draft)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as shell:
        try:
            yield
        finally:
            shell.kill()
