"""Records the lab runs of the study `linux` that come with flowfit.

    uv run python tools/save_linux_study.py          # only the runs that are missing or spoiled
    uv run python tools/save_linux_study.py speed    # and all of this experiment, afresh

Run it on a quiet machine, or under `chrt -f 1`. It prints how late each new run's middlebox was.
"""

import argparse
import json
import tempfile
from pathlib import Path

import polars as pl

from flowfit.analysis import store
from flowfit.analysis.studies.linux import scenarios
from flowfit.analysis.studies.linux._sides import SHIPPED, TABLES
from flowfit.base import files
from flowfit.collectors import run_folder
from flowfit.collectors.lab import archive
from flowfit.collectors.scenario import Scenario, forms
from flowfit.collectors.simulator import Run
from flowfit.run.steps._truth import row_of

ATTEMPTS = 3
#: Its runs are meant to overload the middlebox, so they run alone, and a late one is kept.
OVERLOADING = "speed"


def record(parameters: list[str], runs: list[Run], at_once: int) -> list[dict[str, pl.DataFrame]]:
    """Each run's tables."""
    if json.loads(parameters[0])["experiment"] == OVERLOADING:
        attempts = at_once = 1
    else:
        attempts = ATTEMPTS
    made = []
    with tempfile.TemporaryDirectory() as scratch:
        folders = archive.obtain_all(runs, Path(scratch), "summaries", attempts, at_once)
        for text, folder in zip(parameters, folders, strict=True):
            row = row_of(run_folder.read_truth(folder) or {}, [])
            print(text, f"99%: {1000 * row['lateness_p99_s']:.2f} ms", row["spoiled"] or "")
            tables = {name: pl.read_parquet(files.table_file(folder, name)) for name in TABLES[1:]}
            row |= {"name": scenarios.NAME, "parameters": text}
            made.append(tables | {"runs": store.frame("runs", [row])})
    return made


def main(afresh: list[str], at_once: int) -> None:
    old = {name: pl.read_parquet(files.table_file(SHIPPED, name)) for name in TABLES}
    recorded = {
        (row["parameters"], forms.identity(Scenario.model_validate_json(row["scenario"]))): row
        for row in old["runs"].iter_rows(named=True)
    }
    planned = [
        (case.parameters["experiment"], json.dumps(case.parameters), Run(case.scenario, seed))
        for case, seeds in scenarios.planned("quick")
        for seed in range(1, 1 + seeds)
    ]
    found: dict[int, dict[str, pl.DataFrame]] = {}
    missing: dict[str, list[int]] = {}
    for place, (experiment, text, run) in enumerate(planned):
        row = recorded.get((text, forms.identity(Scenario.of(run.keys()))))
        if row and experiment not in afresh and (experiment == OVERLOADING or not row["spoiled"]):
            found[place] = {name: old[name].filter(run_id=row["run_id"]) for name in TABLES}
        else:
            missing.setdefault(experiment, []).append(place)
    for places in missing.values():
        texts = [planned[place][1] for place in places]
        runs = [planned[place][2] for place in places]
        found |= zip(places, record(texts, runs, at_once), strict=True)
        # Saved after each experiment, so that an interruption keeps what is done.
        for name in TABLES:
            rows = pl.concat((found[place][name] for place in sorted(found)), how="diagonal")
            rows.write_parquet(files.table_file(SHIPPED, name), compression_level=19)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("afresh", nargs="*", help="mix, buffer, wan, transfer or speed")
    parser.add_argument("--at-once", type=int, default=1, help="runs at the same time")
    main(**vars(parser.parse_args()))
