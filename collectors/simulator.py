"""Runs scenarios on the engine's packet-level simulator."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl

from flowfit import _engine
from flowfit.base import files
from flowfit.base.errors import FlowfitError
from flowfit.collectors import run_folder
from flowfit.collectors.scenario import Scenario, forms

#: What is written of a run. Each includes the one before it.
Keep = Literal["summaries", "cwnd", "captures"]
#: Hears how many runs are done, with a fraction.
Progress = Callable[[float], object]
Given = Scenario | Mapping[str, object]


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    seed: int
    #: Tells runs apart that are otherwise the same.
    label: str = ""

    @cached_property
    def id(self) -> int:
        """The same in every results folder, and small enough for JSON's numbers."""
        text = f"{self.label} {self.seed} {forms.identity(self.scenario)}"
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 11

    def keys(self) -> dict[str, Any]:
        """Those of a scenario file that makes it again."""
        return self.scenario.model_dump(mode="json") | {"seed": self.seed}

    def row(self) -> dict[str, object]:
        """Its part of the table `runs`."""
        scenario = forms.for_the_database(self.keys())
        return {"run_id": self.id, "origin": "simulated", "seed": self.seed, "scenario": scenario}


@dataclass(frozen=True)
class Truth:
    """The tables of docs/tables.md, with `case`, the scenario's index, and `seed` for `run_id`."""

    transfers: pl.DataFrame
    elements: pl.DataFrame
    #: None unless it was asked for.
    cwnd: pl.DataFrame | None


def simulate(
    scenarios: Given | Iterable[Given], seeds: Iterable[int] | None = None, *, cwnd: bool = False
) -> Truth:
    """Run each scenario with each of `seeds`, or with its own seed, and write no captures."""
    given = [scenarios] if isinstance(scenarios, Scenario | Mapping) else scenarios
    listed = None if seeds is None else list(seeds)
    cases = [
        (case, Run(scenario, seed))
        for case, scenario in enumerate(map(Scenario.of, given))
        for seed in ([scenario.seed] if listed is None else listed)
    ]
    keys = pl.DataFrame(
        [(case, run.seed) for case, run in cases],
        {"case": pl.Int64, "seed": pl.Int64},
        orient="row",
    )
    with tempfile.TemporaryDirectory(prefix="flowfit-") as scratch:
        _run(
            list(enumerate(run for _, run in cases)), Path(scratch), "cwnd" if cwnd else "summaries"
        )

        def read(table: str) -> pl.DataFrame:
            rows = _read(Path(scratch), table)
            return pl.concat([keys[rows["run_id"]], rows.drop("run_id")], how="horizontal")

        return Truth(read("transfers"), read("elements"), read("cwnd") if cwnd else None)


def write_tables(
    runs: Sequence[Run], folder: Path, keep: Keep, progress: Progress = lambda _: None
) -> None:
    """Write the runs' tables to a folder. It has room for the captures of one run."""
    _run([(run.id, run) for run in runs], folder, keep, progress)


def record(
    run: Run, folder: Path, keep: Keep = "captures", progress: Progress = lambda _: None
) -> pl.DataFrame:
    """Fill a run's folder, and return its `transfers`."""
    with run_folder.filling(folder) as draft:
        write_tables([run], draft, keep, progress)
        tables = {table: _read(draft, table) for table in ("transfers", "elements")}
        facts = {
            "origin": "simulated",
            "run_id": run.id,
            "scenario": run.keys(),
            **{name: rows.drop("run_id").to_dicts() for name, rows in tables.items()},
        }
        run_folder.write_truth(draft, facts)
    return tables["transfers"]


def _read(folder: Path, table: str) -> pl.DataFrame:
    return pl.read_parquet(files.table_file(folder, table).read_bytes())


def _run(
    runs: Sequence[tuple[int, Run]], folder: Path, keep: Keep, progress: Progress = lambda _: None
) -> None:
    scenarios = {id(run.scenario): run.scenario for _, run in runs}
    index = {key: number for number, key in enumerate(scenarios)}
    texts = [json.dumps(forms.for_the_engine(scenario)) for scenario in scenarios.values()]
    listed = [(run_id, index[id(run.scenario)], run.seed) for run_id, run in runs]
    try:
        _engine.simulate(texts, listed, folder, get_args(Keep).index(keep), progress)
    except OSError as error:
        raise FlowfitError(f"{folder}: the simulation cannot be written: {error}") from error
