"""Simulates a batch of a sweep's runs."""

import json
from pathlib import Path

from flowfit.analysis import store
from flowfit.base import files
from flowfit.collectors import run_folder, simulator
from flowfit.run import bundles, layout
from flowfit.run.steps import saved_config
from flowfit.run.steps._truth import copy_truth
from flowfit.workflow.settings.sweeps import Sweep


def main(key: str, name: str, index: str, count: str) -> None:
    config, tables = saved_config(), layout.SWEEPS / key
    sweep = Sweep.model_validate(config["sweeps"][name])
    cases, runs, rows = sweep.cases(name), {}, {}
    for number in range(int(index), len(cases) * sweep.seeds, int(count)):
        parameters, scenario = cases[number // sweep.seeds]
        seed = (scenario.seed + number % sweep.seeds) % 2**63
        runs[number] = simulator.Run(scenario, seed, f"{name} {number // sweep.seeds}")
        rows[number] = runs[number].row() | {"name": name, "parameters": json.dumps(parameters)}
    tables.mkdir(parents=True, exist_ok=True)
    captures: list[Path] = []
    if sweep.keep == "captures":
        for number, run in runs.items():
            simulator.record(run, folder := layout.RUNS / name / str(number))
            copy_truth(folder, tables / str(number), config["packets"])
            captures += (made := run_folder.captures(folder))
            rows[number]["captures"] = [files.as_text(path.absolute()) for path in made]
    else:
        simulator.write_tables(list(runs.values()), tables, sweep.keep)
    store.write(store.frame("runs", rows.values()), files.table_file(tables, "runs"))
    bundles.save(bundles.of_collected(captures), layout.manifest(key))
